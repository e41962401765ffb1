"""A parent's end of one link. It queues nothing: a child that is out of credit reads from the log later."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from seshat.filters.errors import QueryError
from seshat.filters.syntax import decode
from seshat.filters.tree import ALWAYS

from ..interest import MAX_SMALL_QUERY, Interest
from ..report import Report, trimmed
from ..stream import BatchReceipt, Downstream, Fetch, Locate, Page, RootStatus, Upstream
from ..topics import is_glob
from .end import LinkEnd, LinkSettings, Wire
from .frames import (
    ENVELOPES,
    MAX_OPEN_READS,
    WINDOW,
    Answer,
    Ask,
    Credit,
    Hello,
    LinkError,
    Poll,
    Register,
    Resume,
    Settle,
    Submit,
    Up,
    Withdraw,
)


class ChildHandler(Upstream, Protocol):
    """What a broker does for one child. Its methods raise LinkError for what it will not take."""

    def prepare(self, read: Callable[[], Interest], then: Callable[[Interest | Exception], None]) -> None:
        """Calls `read` without blocking, and calls back once its large interest is quick to register."""

    def start(self, log: str, position: int) -> None:
        """Starts the stream after `position`, or at the log's beginning if `log` is not the current one."""

    def send_position(self) -> None:
        """Sends an empty page, if the stream has moved on with nothing for this child."""

    def close(self) -> None: ...


class LinkToChild(LinkEnd[Up]):
    """Turns a child's frames into calls on the broker that `attach` returns, and is its `Downstream`."""

    def __init__(
        self, wire: Wire, attach: Callable[[Downstream], ChildHandler], settings: LinkSettings
    ) -> None:
        super().__init__(wire, Up, 2 * settings.message_size + 4 * WINDOW, settings)
        self._attach = attach
        self._broker: ChildHandler | None = None
        self._status = RootStatus()
        self._started = False
        self._credit = WINDOW
        self._room = WINDOW  # for what the child submits
        self._open_reads = 0
        self._needs: list[int] = []
        self._polled = False
        self._preparing = False  # a large interest; the frames after it wait
        self.received = 0
        self.report = Report("")
        self.messages_sent = self.bytes_sent = 0
        self.left_out = 0  # messages that it wanted, but is too old to take

    def root_changed(self, status: RootStatus, position: int) -> None:
        self._status, self.received = status, position
        self.send(status)

    def receive(self, page: Page) -> None:
        assert self._broker
        size = self.send(page := self._readable(page))
        self.received = page.last
        for envelope in page.envelopes:
            self.messages_sent += len(envelope)
        self.bytes_sent += size
        self._credit -= size
        if self._credit <= 0:
            self._broker.pause()

    def needs(self) -> Iterable[int]:
        return self._needs

    def poll(self) -> None:
        if self._broker and not self._polled and (self._needs or self.awaits_credit):
            self._polled = True
            self._broker.send_position()
            self.send(Poll())

    @property
    def awaits_credit(self) -> bool:
        """Whether the child has yet to confirm some of the pages that it was sent."""
        return self._credit < WINDOW

    def _heartbeat(self) -> None:
        if self._preparing:  # the child's heartbeats are not being read
            self._silent_ticks = 0
        if self._broker:
            self.send(self._status)
            self._broker.send_position()

    def _release(self) -> None:
        if self._broker:
            self._broker.close()

    def _handle(self, frame: Up, size: int) -> None:
        if not (broker := self._broker):
            self._on_hello(frame)
            return
        match frame:
            case Register():
                self._with_interest(frame, broker.register)
            case Withdraw():
                self._with_interest(frame, broker.withdraw)
            case Resume(log, position) if not self._started and self._status.log:
                self._started = True
                broker.start(log, position)
            case Ask(number, Locate() as request):
                broker.request(request, lambda page: self._answer(number, page))
            case Ask(number, request) if self._open_reads < MAX_OPEN_READS:
                self._open_reads += 1
                broker.request(request, partial(self._answer_read, number, isinstance(request, Fetch)))
            case Submit(number, envelope) if self._room > 0:
                self._room -= size
                broker.submit(envelope, partial(self._settle, number, size))
            case Credit():
                self._polled = False
                self._needs, self.report = frame.needs, trimmed(frame.report or self.report)
                self._credit = min(self._credit + frame.size, WINDOW)
                if self._credit > 0:
                    broker.resume()
            case _:
                raise LinkError(f"a {type(frame).__name__} frame was not expected")

    def _on_hello(self, hello: Up) -> None:
        if not isinstance(hello, Hello):
            raise LinkError("the child did not say hello")
        if hello.day_first != self._settings.day_first:
            raise LinkError("the two brokers disagree on day_first")
        self._peer, self.report = hello, trimmed(Report(hello.name))
        if ENVELOPES in hello.capabilities:
            self._say_hello()
        self._broker = self._attach(self)

    def _answer(self, number: int, page: Page) -> None:
        self.send(Answer(number, page))

    def _readable(self, page: Page, *, counted: bool = True) -> Page:
        if ENVELOPES in self._peer.capabilities:
            return page
        fitting = [self._fit_for_peer(envelope)[0] for envelope in page.envelopes]
        if counted:
            self.left_out += sum(map(len, page.envelopes)) - sum(map(len, fitting))
        return Page(page.first, page.last, list(filter(None, fitting)))

    def _answer_read(self, number: int, is_replay: bool, page: Page) -> None:
        self._open_reads -= 1
        self._answer(number, self._readable(page, counted=is_replay))

    def _settle(self, number: int, size: int, receipt: BatchReceipt) -> None:
        self._room += size
        self.send(Settle(number, receipt))

    def _with_interest(self, frame: Register | Withdraw, act: Callable[[Interest], None]) -> None:
        def prepared(outcome: Interest | Exception) -> None:
            self._preparing = False
            try:
                if isinstance(outcome, Exception):
                    raise LinkError(f"an interest could not be read: {outcome}")
                if not self.ended:
                    act(outcome)
            except LinkError as error:
                self.leave(str(error))
            finally:
                self._wire.proceed()

        if len(frame.exact_tree or frame.tree) <= MAX_SMALL_QUERY:
            act(self._interest(frame))
            return
        assert self._broker
        self._preparing = True
        self._wire.suspend()
        self._broker.prepare(partial(self._interest, frame), prepared)

    def _interest(self, frame: Register | Withdraw) -> Interest:
        if not is_glob(frame.topics):
            raise LinkError("an interest has no valid topic glob")
        try:
            query = decode(frame.exact_tree or frame.tree, max_length=self._settings.query_length)
        except QueryError:
            # Too long for this broker, or from a later release. The child filters for itself anyway.
            query = ALWAYS
        return Interest(frame.topics, query, frame.changes)
