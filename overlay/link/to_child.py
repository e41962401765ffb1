"""A parent's end of one link. It queues nothing: out of credit, it lets the child fall back to the log."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from seshat.filters.errors import QueryError
from seshat.filters.syntax import decode
from seshat.filters.tree import ALWAYS

from ..ends import Downstream, Upstream
from ..interest import Interest
from ..report import Report, trimmed
from ..stream import Locate, Page, Reach, Receipt
from ..topics import is_glob, is_topic
from .codec import LinkError
from .end import LinkEnd, Terms, Wire
from .frames import (
    OPEN_READS,
    WINDOW,
    Answer,
    Ask,
    Credit,
    Hello,
    Poll,
    Register,
    Resume,
    Settle,
    Submit,
    Up,
    Withdraw,
)


class Branch(Upstream, Protocol):
    """A parent broker as one child has it. `register` raises LinkError for what it will not take."""

    def start(self, log: str, position: int) -> None:
        """Starts the stream after `position`, or at the log's beginning if `log` is not the current one."""

    def beat(self) -> None:
        """Sends an empty page, if the stream has moved on with nothing for this child."""

    def close(self) -> None: ...


class LinkToChild(LinkEnd[Up]):
    """A `Downstream` for the branch that `attach` makes."""

    def __init__(self, wire: Wire, attach: Callable[[Downstream], Branch], terms: Terms) -> None:
        super().__init__(wire, Up, terms)
        self._attach = attach
        self._branch: Branch | None = None
        self._reach = Reach()
        self._started = False
        self._credit = WINDOW
        self._room = WINDOW
        self._open_reads = 0
        self._needs: list[int] = []
        self._polled = False
        self.received = 0
        self.report = Report("")
        self.messages_sent = self.bytes_sent = 0

    def reached(self, reach: Reach, position: int) -> None:
        self._reach, self.received = reach, position
        self.send(reach)

    def receive(self, page: Page) -> None:
        assert self._branch
        size = self.send(page)
        self.received = page.last
        self.messages_sent += sum(map(len, page.batches))
        self.bytes_sent += size
        self._credit -= size
        if self._credit <= 0:
            self._branch.pause()

    def needs(self) -> Iterable[int]:
        return self._needs

    def poll(self) -> None:
        if self._branch and not self._polled and (self._needs or self.awaits_credit):
            self._polled = True
            self._branch.beat()
            self.send(Poll())

    @property
    def awaits_credit(self) -> bool:
        """The child has not yet said that it has dealt with all that it was sent."""
        return self._credit < WINDOW

    def _heartbeat(self) -> None:
        if self._branch:
            self.send(self._reach)
            self._branch.beat()

    def _release(self) -> None:
        if self._branch:
            self._branch.close()

    def _handle(self, frame: Up, size: int) -> None:
        if not (branch := self._branch):
            self._on_hello(frame)
            return
        match frame:
            case Register(topics, tree):
                branch.register(self._interest(topics, tree))
            case Withdraw(topics, tree):
                branch.withdraw(self._interest(topics, tree))
            case Resume(log, position) if not self._started and self._reach.log:
                self._started = True
                branch.start(log, position)
            case Ask(number, Locate() as question):
                branch.ask(question, lambda page: self._answer(number, page))
            case Ask(number, question) if self._open_reads < OPEN_READS:
                self._open_reads += 1
                branch.ask(question, partial(self._answer_read, number))
            case Submit(number, publication) if self._room > 0:
                if not is_topic(publication.topic):
                    raise LinkError("a publication has no valid topic")
                self._room -= size
                branch.submit(publication, partial(self._settle, number, size))
            case Credit():
                self._polled = False
                self._needs, self.report = frame.needs, trimmed(frame.report or self.report)
                self._credit = min(self._credit + frame.size, WINDOW)
                if self._credit > 0:
                    branch.resume()
            case _:
                raise LinkError(f"a {type(frame).__name__} frame came out of turn")

    def _on_hello(self, hello: Up) -> None:
        if not isinstance(hello, Hello):
            raise LinkError("the child did not say hello")
        if hello.day_first != self._terms.day_first:
            raise LinkError("the two brokers disagree on day_first")
        self.report = trimmed(Report(hello.name))
        self._branch = self._attach(self)

    def _answer(self, number: int, page: Page) -> None:
        self.send(Answer(number, page))

    def _answer_read(self, number: int, page: Page) -> None:
        self._open_reads -= 1
        self._answer(number, page)

    def _settle(self, number: int, size: int, receipt: Receipt) -> None:
        self._room += size
        self.send(Settle(number, receipt))

    def _interest(self, topics: str, tree: bytes) -> Interest:
        if not is_glob(topics):
            raise LinkError("an interest has no valid topic glob")
        try:
            return Interest(topics, decode(tree, max_length=self._terms.query_length))
        except QueryError:
            # Too long for this broker, or from a later release. The child filters for itself anyway.
            return Interest(topics, ALWAYS)
