"""A child's way to the root: the `Uplink`, which lasts as long as the broker, and its end of each link.

A new link says hello and registers the child's interests. Once the parent reports that it is connected to the
root, the child sends a request to the root. The answer proves that the whole way works, and that every broker
on it has the interests. Only then does the child resume the stream, and send again whatever no earlier link
got an answer to.

A child with many interests would wait long for that. It asks for all messages of their topics instead, and
registers the interests while the stream is flowing.
"""

from __future__ import annotations

import itertools
import secrets
from collections import deque
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from seshat.filters.syntax import encode
from seshat.filters.tree import ALWAYS, Query

from ..envelope import Envelope, Ticket
from ..interest import EVERYTHING, Change, Cover, Interest
from ..report import Report
from ..stream import NO_SNAPSHOT, BatchReceipt, Downstream, Locate, Page, RootRequest, RootStatus, Snapshot
from .end import LinkEnd, LinkSettings, Wire
from .first_release import trees_of
from .frames import (
    CAPABILITIES,
    ENVELOPES,
    MAX_NEEDS,
    MAX_OPEN_READS,
    STATE,
    WINDOW,
    Answer,
    Ask,
    Credit,
    Down,
    Hello,
    LinkError,
    Poll,
    Register,
    Resume,
    Settle,
    Submit,
    Withdraw,
)

MAX_COVER_MOVES = 100  # in one slice, which then takes about 10 ms
MAX_REGISTERED_AT_ONCE = 200  # the parent takes about 20 ms for so many interests
OPENING_REQUEST = 0  # its number; an uplink counts from 1
# A child takes whatever the root has accepted, whatever its own limit. No limit is above 1 GiB.
MAX_FRAME_SIZE = (2 << 30) + 4 * WINDOW


class Uplink:
    """The `Upstream` of a child. It keeps whatever the next link must send again.

    `admit_page` filters each page of the stream as it arrives. With `mirror`, the child asks for everything,
    so that its parent learns no query. `defer` calls a function soon, and lets covering work in slices.
    """

    def __init__(
        self,
        downstream: Downstream,
        broker_id: str,
        admit_page: Callable[[Page], Page],
        *,
        mirror: bool = False,
        defer: Callable[[Callable[[], None]], object] | None = None,
    ) -> None:
        self.downstream = downstream
        self.broker_id = broker_id
        self.admit_page = admit_page
        self.link: LinkToParent | None = None
        self.status = RootStatus()
        self.paused = False
        self.interests = Cover(MAX_COVER_MOVES if defer else None)
        self.interests_in_changes = Cover(MAX_COVER_MOVES if defer else None)
        self.requests: dict[int, tuple[RootRequest, Callable[[Page], None]]] = {}
        self.submitted: dict[int, tuple[Envelope, Callable[[BatchReceipt], None]]] = {}
        self._origin = secrets.token_hex(8)  # not the id, which children learn and so could misuse
        self._numbers = itertools.count(1)
        self._unsettled: dict[int, None] = {}  # the sequences of this broker's own tickets, in order
        self._mirror = mirror
        self._defer = defer
        self._will_tidy = False
        if mirror:
            self.interests.add(EVERYTHING)
            self.interests_in_changes.add(EVERYTHING)

    def register(self, interest: Interest) -> None:
        if not self._mirror:
            self._update(Cover.add, interest)

    def withdraw(self, interest: Interest) -> None:
        if not self._mirror:
            self._update(Cover.remove, interest)

    def request(self, request: RootRequest, then: Callable[[Page], None]) -> None:
        if self._mirror and isinstance(request, Snapshot):
            request = replace(request, topics=EVERYTHING.topics, tree=encode(EVERYTHING.query))
        number = next(self._numbers)
        self.requests[number] = request, then
        if self.link:
            self.link.ask(number, request)

    def submit(self, envelope: Envelope, then: Callable[[BatchReceipt], None]) -> None:
        number = next(self._numbers)
        if envelope.ticket is None:
            self._unsettled[number] = None
            envelope.ticket = Ticket(self._origin, number, settled=next(iter(self._unsettled)))
        envelope.batch.scan = None  # it may wait long, and comes back as another batch
        self.submitted[number] = envelope, then
        if self.link:
            self.link.submit(number, envelope)

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused = False
        if self.link:
            self.link.give_credit()

    def answered(self, number: int, page: Page) -> None:
        _, then = self.requests.pop(number)
        then(page)

    def settled(self, number: int, receipt: BatchReceipt) -> None:
        _, then = self.submitted.pop(number)
        self._unsettled.pop(number, None)
        then(receipt)

    def root_changed(self, status: RootStatus, head: int = 0) -> None:
        """Passes a new status on. The first log is followed from `head`, and a later one from its start."""
        if status == self.status:
            return
        position = self.downstream.received
        if status.log and status.log != self.status.log:
            position = status.log.start - 1 if self.status.log else head
        self.status = status
        self.downstream.root_changed(status, position)

    def _update(self, update: Callable[[Cover, Interest], Change], interest: Interest) -> None:
        cover = self.interests_in_changes if interest.changes else self.interests
        for glob in interest.topics.split(","):
            alone = (
                interest
                if glob == interest.topics and not interest.changes
                else Interest(glob, interest.query)
            )
            self._announce(update(cover, alone), changes=interest.changes)

    def _announce(self, change: Change, *, changes: bool = False) -> None:
        if self.link:
            self.link.announce(change, changes=changes)
        if self._defer and not (
            (self.interests.is_tidy and self.interests_in_changes.is_tidy) or self._will_tidy
        ):
            self._will_tidy = True
            self._defer(self._tidy)

    def _tidy(self) -> None:
        self._will_tidy = False
        self._announce(self.interests.tidy())
        self._announce(self.interests_in_changes.tidy(), changes=True)


class LinkToParent(LinkEnd[Down]):
    """A child's end of one link. It carries the calls of the uplink.

    `parent_name` is for errors about a parent of the first release, which does not say its name on a link.
    """

    def __init__(
        self,
        wire: Wire,
        uplink: Uplink,
        report: Callable[[], Report],
        settings: LinkSettings,
        parent_name: str = "",
    ) -> None:
        super().__init__(wire, Down, MAX_FRAME_SIZE, settings)
        self._uplink = uplink
        self._report = report
        self._parent_name = parent_name
        self._parent = RootStatus()
        self._opening = False  # the opening request has been sent
        self._resumed = False  # and answered
        self._owed = 0  # credit for pages that were processed
        self._needs: list[int] = []  # as the parent was last told
        self._asked: set[int] = set()
        self._open_reads: set[int] = set()
        self._waiting_reads: deque[Ask] = deque()
        self._in_flight: dict[int, tuple[int, BatchReceipt]] = {}  # each Submit's size, and what it left out
        self._room = WINDOW
        self._waiting_envelopes: deque[tuple[int, Envelope]] = deque()

        uplink.link = self
        self._say_hello()
        interests = list(uplink.interests)
        self._unsent = dict.fromkeys(interests) if len(interests) > MAX_REGISTERED_AT_ONCE else {}
        self._stand_ins = _stand_ins_for(self._unsent)
        self.announce(Change(self._stand_ins or interests, ()))

    @property
    def parent_is_orphan(self) -> bool:
        """Whether the parent has said that it is not connected to the root."""
        return bool(self._parent.path) and not self._parent.connected

    def take_lone_page(self, read: memoryview, size: int) -> bool:
        """Does the work of `feed` and `step` if a read is just one small page, and returns whether it was."""
        if self.ended or not self._resumed or (page := self._reader.lone_page(read, size)) is None:
            return False
        self._silent_ticks = 0
        self._on_page(page, size)
        return True

    def announce(self, change: Change, *, changes: bool = False) -> None:
        if changes and STATE not in self._peer.capabilities:
            return  # they are all announced when the parent lists that
        if change.register or change.withdraw:  # subscriptions tend to come and go in crowds
            self._wire.gather()
        for interest in change.register:
            self.send(Register(interest.topics, *self._trees_of(interest.query), changes))
        for interest in change.withdraw:
            if interest in self._unsent and not changes:
                del self._unsent[interest]
            else:
                self.send(Withdraw(interest.topics, *self._trees_of(interest.query), changes))

    def ask(self, number: int, request: RootRequest) -> None:
        if not self._resumed:
            return
        if isinstance(request, Snapshot) and STATE not in self._peer.capabilities:
            self._uplink.answered(number, NO_SNAPSHOT)
            return
        self._asked.add(number)
        if isinstance(request, Locate):
            if not self._needs and any(self._uplink.downstream.needs()):
                self.give_credit()  # the root must hear of the first reader that may need its log
            self.send(Ask(number, request))
        else:
            self._waiting_reads.append(Ask(number, request))
            self._send_waiting()

    def submit(self, number: int, envelope: Envelope) -> None:
        if self._resumed:
            self._waiting_envelopes.append((number, envelope))
            self._send_waiting()

    def give_credit(self, report: Report | None = None) -> None:
        size = 0 if self._uplink.paused else self._owed
        self._owed -= size
        needs = sorted(set(self._uplink.downstream.needs()))
        self._needs = needs[:: len(needs) // MAX_NEEDS + 1]
        self.send(Credit(size, self._needs, report))

    def _heartbeat(self) -> None:
        self.give_credit(self._report())

    def _release(self) -> None:
        self._uplink.link = None
        self._uplink.root_changed(RootStatus(log=self._uplink.status.log))

    def _handle(self, frame: Down, size: int) -> None:
        uplink = self._uplink
        match frame:
            case Page() if self._resumed:
                self._on_page(frame, size)
            case Hello() if not self._parent.path:
                self._peer = frame
                self.announce(Change(list(uplink.interests_in_changes), ()), changes=True)
            case RootStatus():
                self._on_status(frame)
            case Poll():
                uplink.downstream.poll()
                self.give_credit()
            case Answer(number, page) if number == OPENING_REQUEST and self._opening and not self._resumed:
                self._resume(head=page.last)
            case Answer(number, page) if number in self._asked:
                self._asked.remove(number)
                self._open_reads.discard(number)
                uplink.answered(number, page)
                self._send_waiting()
            case Settle(number, receipt) if number in self._in_flight:
                sent, left_out = self._in_flight.pop(number)
                self._room += sent
                uplink.settled(
                    number,
                    replace(
                        receipt,
                        refused=receipt.refused + left_out.refused,
                        reason=left_out.reason or receipt.reason,
                    ),
                )
                self._send_waiting()
            case _:
                raise LinkError(f"a {type(frame).__name__} frame was not expected")

    def _on_page(self, page: Page, size: int) -> None:
        uplink = self._uplink
        uplink.downstream.receive(uplink.admit_page(page))
        self._owed += size
        if self._owed >= WINDOW // 8 and not uplink.paused:
            self.give_credit()

    def _on_status(self, parent: RootStatus) -> None:
        if self._uplink.broker_id in parent.path:
            raise LinkError("this link would close a loop")
        if lacking := CAPABILITIES - self._peer.capabilities:
            name = self._peer.name or self._parent_name
            parent = replace(parent, lacking=parent.lacking | dict.fromkeys(lacking, name))
        self._parent = parent
        if self._resumed:
            self._uplink.root_changed(parent)
            return
        self._uplink.root_changed(RootStatus(parent.path, self._uplink.status.log))
        if parent.connected and not self._opening:
            self._opening = True
            self.send(Ask(OPENING_REQUEST, Locate()))

    def _resume(self, head: int) -> None:
        if self._parent.log is None:
            raise LinkError("the parent answered without naming its log")
        uplink = self._uplink
        uplink.root_changed(self._parent, head)
        self.send(Resume(self._parent.log.id, uplink.downstream.received))
        self._resumed = True
        self.give_credit()
        for number, (request, _) in list(uplink.requests.items()):
            self.ask(number, request)
        self._waiting_envelopes.extend(
            (number, envelope) for number, (envelope, _) in uplink.submitted.items()
        )
        self._send_waiting()
        self._register_more()

    def _trees_of(self, query: Query) -> tuple[bytes, bytes]:
        return (encode(query), b"") if ENVELOPES in self._peer.capabilities else trees_of(query)

    def _register_more(self) -> None:
        """Registers some unsent interests for each round trip, and at last withdraws their stand-ins."""
        if self._unsent and not self.ended:
            count = min(len(self._unsent), MAX_REGISTERED_AT_ONCE)
            self.announce(Change([self._unsent.popitem()[0] for _ in range(count)], ()))
            self._uplink.request(Locate(), lambda _: self._register_more())
        else:
            self.announce(Change((), self._stand_ins))

    def _send_waiting(self) -> None:
        while self._waiting_reads and len(self._open_reads) < MAX_OPEN_READS:
            ask = self._waiting_reads.popleft()
            self._open_reads.add(ask.number)
            self.send(ask)
        while self._waiting_envelopes and self._room > 0:
            self._send_envelope(*self._waiting_envelopes.popleft())

    def _send_envelope(self, number: int, envelope: Envelope) -> None:
        """Sends the messages that the parent can take. A far larger one would make it end the link."""
        (fitting, kinds), limit = self._fit_for_peer(envelope), self._peer.message_size
        if 0 < limit < envelope.batch.size:
            fitting = fitting.without(at for at, message in enumerate(fitting.batch) if len(message) > limit)
        reason = f"a broker above is of the first release, which does not take {kinds}" if kinds else None
        left_out = BatchReceipt(refused=len(envelope) - len(fitting), reason=reason)
        if fitting:
            size = self.send(Submit(number, fitting))
            self._in_flight[number] = size, left_out
            self._room -= size
        else:
            self._uplink.settled(number, left_out)


def _stand_ins_for(interests: Iterable[Interest]) -> list[Interest]:
    """Returns a few interests that cover all of these."""
    wide = {replace(interest, query=ALWAYS) for interest in interests}
    if len(wide) > MAX_REGISTERED_AT_ONCE:
        wide = {replace(interest, topics="*") for interest in wide}
    return list(wide)
