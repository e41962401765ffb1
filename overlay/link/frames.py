"""The frames of the link protocol."""

from typing import Annotated

from msgspec import Meta, Struct

from ..report import Report
from ..stream import Page, Publication, Question, Reach, Receipt, Whole

VERSION = 1

# How many bytes of the stream may be on their way down, and how many bytes of publications on their way up.
WINDOW = 8 << 20
# How many questions that are answered with messages may be open at once. It bounds what answers can queue.
OPEN_READS = 4
MOST_NEEDS = 64


class Frame(Struct, array_like=True, tag=True):
    pass


class Hello(Frame):
    name: str
    day_first: bool


class Register(Frame):
    topics: str
    tree: bytes


class Withdraw(Frame):
    topics: str
    tree: bytes


class Resume(Frame):
    """Starts the stream, after `position` if the log is still the same."""

    log: str
    position: Whole


class Ask(Frame):
    number: int
    question: Question


class Submit(Frame):
    number: int
    publication: Publication


class Credit(Frame):
    """Gives back the size of pages that were dealt with. It is also the child's heartbeat."""

    size: Whole
    needs: Annotated[list[Whole], Meta(max_length=MOST_NEEDS)]  # several, as the lowest may be gone already
    report: Report | None = None


class Poll(Frame):
    """Asks for a `Credit` now, not at the next heartbeat."""


class Answer(Frame):
    number: int
    page: Page


class Settle(Frame):
    """A receipt also gives back the size of its publication."""

    number: int
    receipt: Receipt


class Goodbye(Frame):
    reason: str


Up = Hello | Register | Withdraw | Resume | Ask | Submit | Credit | Goodbye
Down = Reach | Page | Poll | Answer | Settle | Goodbye
