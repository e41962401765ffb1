"""A child's end of one link.

It says hello and registers its interests. Once the parent says that the root is in reach, it sends a fence.
Only the answer proves that, and that the interests are in force, so only then does the child resume the
stream and send again what no earlier link got an answer to.
"""

from collections import deque
from collections.abc import Callable

from seshat.filters.syntax import encode

from ..interest import Change
from ..report import Report
from ..stream import Locate, Page, Publication, Question, Reach
from .codec import LinkError
from .end import LinkEnd, Terms, Wire
from .frames import (
    MOST_NEEDS,
    OPEN_READS,
    WINDOW,
    Answer,
    Ask,
    Credit,
    Down,
    Hello,
    Poll,
    Register,
    Resume,
    Settle,
    Submit,
    Withdraw,
)
from .uplink import Uplink

FENCE = 0  # the number of the opening question; an uplink counts from 1


class LinkToParent(LinkEnd[Down]):
    def __init__(self, wire: Wire, uplink: Uplink, report: Callable[[], Report], terms: Terms) -> None:
        super().__init__(wire, Down, terms)
        self._uplink = uplink
        self._report = report
        self._parent = Reach()
        self._fenced = False
        self.resumed = False
        self._owed = 0  # credit for pages that were dealt with
        self._needs: list[int] = []  # as the parent was last told
        self._asked: set[int] = set()
        self._open_reads: set[int] = set()
        self._waiting_reads: deque[Ask] = deque()
        self._in_flight: dict[int, int] = {}  # the size of each publication that awaits its receipt
        self._room = WINDOW
        self._waiting_publications: deque[Submit] = deque()

        uplink.link = self
        self.send(Hello(report().name, terms.day_first))
        self.announce(Change(list(uplink.interests), ()))

    @property
    def parent_is_orphan(self) -> bool:
        return bool(self._parent.path) and not self._parent.connected

    def announce(self, change: Change) -> None:
        for interest in change.register:
            self.send(Register(interest.topics, encode(interest.query)))
        for interest in change.withdraw:
            self.send(Withdraw(interest.topics, encode(interest.query)))

    def ask(self, number: int, question: Question) -> None:
        if not self.resumed:
            return
        self._asked.add(number)
        if isinstance(question, Locate):
            if not self._needs and any(self._uplink.downstream.needs()):
                self.give_credit()  # this is the fence of the first that may need the log
            self.send(Ask(number, question))
        else:
            self._waiting_reads.append(Ask(number, question))
            self._send_waiting()

    def submit(self, number: int, publication: Publication) -> None:
        if self.resumed:
            self._waiting_publications.append(Submit(number, publication))
            self._send_waiting()

    def give_credit(self, report: Report | None = None) -> None:
        size = 0 if self._uplink.paused else self._owed
        self._owed -= size
        needs = sorted(set(self._uplink.downstream.needs()))
        self._needs = needs[:: len(needs) // MOST_NEEDS + 1]
        self.send(Credit(size, self._needs, report))

    def _heartbeat(self) -> None:
        self.give_credit(self._report())

    def _release(self) -> None:
        self._uplink.link = None
        self._uplink.reached(Reach(log=self._uplink.reach.log))

    def _handle(self, frame: Down, size: int) -> None:
        match frame:
            case Reach():
                self._on_reach(frame)
            case Page() if self.resumed:
                self._uplink.downstream.receive(frame)
                self._owed += size
                if self._owed >= WINDOW // 8 and not self._uplink.paused:
                    self.give_credit()
            case Poll():
                self._uplink.downstream.poll()
                self.give_credit()
            case Answer(number, page) if number == FENCE and self._fenced and not self.resumed:
                self._resume(head=page.last)
            case Answer(number, page) if number in self._asked:
                self._asked.remove(number)
                self._open_reads.discard(number)
                self._uplink.answered(number, page)
                self._send_waiting()
            case Settle(number, receipt) if number in self._in_flight:
                self._room += self._in_flight.pop(number)
                self._uplink.settled(number, receipt)
                self._send_waiting()
            case _:
                raise LinkError(f"a {type(frame).__name__} frame came out of turn")

    def _on_reach(self, parent: Reach) -> None:
        if self._uplink.broker_id in parent.path:
            raise LinkError("this link would close a loop")
        self._parent = parent
        if self.resumed:
            self._uplink.reached(parent)
            return
        self._uplink.reached(Reach(parent.path, self._uplink.reach.log))
        if parent.connected and not self._fenced:
            self._fenced = True
            self.send(Ask(FENCE, Locate()))

    def _resume(self, head: int) -> None:
        if self._parent.log is None:
            raise LinkError("the parent answered without naming its log")
        uplink = self._uplink
        uplink.reached(self._parent, head)
        self.send(Resume(self._parent.log.id, uplink.downstream.received))
        self.resumed = True
        self.give_credit()
        for number, (question, _) in uplink.questions.items():
            self.ask(number, question)
        for number, (publication, _) in uplink.publications.items():
            self.submit(number, publication)

    def _send_waiting(self) -> None:
        while self._waiting_reads and len(self._open_reads) < OPEN_READS:
            ask = self._waiting_reads.popleft()
            self._open_reads.add(ask.number)
            self.send(ask)
        while self._waiting_publications and self._room > 0:
            submit = self._waiting_publications.popleft()
            self._in_flight[submit.number] = size = self.send(submit)
            self._room -= size
