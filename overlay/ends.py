"""The two faces that the parts of a tree show each other.

A broker's router is a `Downstream`, and its `Upstream` is the log itself or a link to a parent. A link only
carries the calls of both across a socket. Calls take effect in the order in which they are made, in each
direction, and every guarantee of the tree rests on that.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

from .interest import Interest
from .stream import Page, Publication, Question, Reach, Receipt


class Upstream(Protocol):
    """The way to the root. Questions and publications wait for as long as it is out of reach."""

    def register(self, interest: Interest) -> None: ...

    def withdraw(self, interest: Interest) -> None: ...

    def ask(self, question: Question, then: Callable[[Page], None]) -> None: ...

    def submit(self, publication: Publication, then: Callable[[Receipt], None]) -> None: ...

    def pause(self) -> None:
        """Stops the stream soon. Answers still come."""

    def resume(self) -> None: ...


class Downstream(Protocol):
    """Where the stream goes."""

    received: int  # the position up to which it has been given the stream

    def reached(self, reach: Reach, position: int) -> None:
        """The way to the root has changed. In another log, the stream goes on after `position`."""

    def receive(self, page: Page) -> None: ...

    def needs(self) -> Iterable[int]:
        """The first positions that links and saved queries may yet read from the log, as last heard."""

    def poll(self) -> None:
        """Has the links below say it again now, as somebody waits for them."""
