"""What all readers of bare XML share: the fast path where it can, a walk where it must, recovery."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from itertools import groupby, repeat
from typing import Any, Generic, TypeVar

from ..batch import Batch
from ..encoding import BOM, after_bom
from ..errors import MessageError
from ..scan import DEEPEST, SCANNER, Names, check_message
from . import tokens
from .buffer import Buffer
from .events import MORE, PAUSE, STRIDE, Fault, Rejected, Stop, shown, too_large
from .recovery import LONGEST, Marks, Search, anchor_of, awaits_answer, marks_of
from .slow_path import Rules, Walk

if SCANNER == "compiled":
    from .fast_path import Runner

Other = TypeVar("Other")  # the events that a subclass adds
Step = bytes | Batch | Rejected | Stop

RESCANS = 32  # scanning an unfinished message afresh is about this much quicker than walking it once
GLANCE = 8 << 10  # bytes in which a root's end tag is looked for; no limit would take quadratic time

_ROOT = re.compile(rb"(?:<\?xml [^<>]*>\s*)?<(%s)" % tokens.NAME)


class Stream(ABC, Generic[Other]):
    """Bytes in, events out, and no I/O. The events do not depend on where the reads fall.

    A subclass says in `stray` what input means that does not start with "<". It reads `buffer`, moves `at`,
    and keeps to `rules`. Only the `Framer`, which also changes how messages are found, uses private members.
    """

    commands = False  # whether SYNC, PING and QUIT end the skipping
    _record = b""  # a local name that ends it too

    def __init__(self, names: Names, rules: Rules) -> None:
        if not 1 <= rules.depth <= DEEPEST:
            raise ValueError(f"the depth limit must lie between 1 and {DEEPEST}")
        self.waiting = False  # messages are held back behind one that may have been cut off: see `expire`
        self.rules = rules
        self._runner = Runner(names, rules.size, rules.depth) if SCANNER == "compiled" else None
        self._shortcut = SCANNER != "compiled"  # whether `_vouched` stands in for the runner
        self.buffer = Buffer()
        self.at = 0  # all before this is dealt with
        self._between = True  # rather than in a message, or skipping one
        self._last_root, self._last_declared = b"", False
        self._last_rejected = False
        self._broken: Walk | None = None  # the last walk that failed, which may have read far ahead
        self._broken_root = b""
        self._expired_at = 0  # messages that start before this have waited long enough
        self._false_alarm = False
        self._walk_until = 0  # the fast path is not tried before this
        self._rescanned = 0  # bytes of the unfinished message, over all runs
        self._held: Rejected | Other | None = None
        self._steps: Iterator[Step | Other] = self._read()

    @property
    def buffered(self) -> int:
        return len(self.buffer.data)

    def feed(self, data: bytes | memoryview) -> None:
        self.buffer.feed(data)

    def finish(self) -> None:
        """The input has ended. The last events are still to be fetched."""
        self.buffer.finished = True

    def close(self) -> None:
        """Lets go of a half-read message now. No event follows.

        Dropping the stream is not enough: it and its walks are cycles, through their generators.
        """
        self._steps, self._broken, self._held = repeat(MORE), None, None
        self.waiting = False
        self.buffer.clear()

    def expire(self) -> None:
        """Gives up the message that others wait behind. For when `waiting` has held for PATIENCE seconds."""
        if self._false_alarm:  # the wait began with another message, which proved sound
            self._false_alarm = False
        elif self.waiting:
            self.waiting = False
            self._expired_at = self.buffer.end
            if self.commands and awaits_answer(self.buffer):
                self.buffer.stalled_at = self.buffer.end

    def next_event(self) -> Batch | Rejected | Other | None:
        """None means that more input is needed. An empty batch only means that this call has done enough."""
        if self._held is not None:
            event, self._held = self._held, None
            return event
        parts: list[bytes | Batch] = []
        while isinstance(step := next(self._steps), (bytes, Batch)):
            parts.append(step)
            if len(parts) == STRIDE:
                return _gathered(parts)
        if isinstance(step, Stop):
            return _gathered(parts) if parts or step is PAUSE else None
        if not parts:
            return step
        self._held = step
        return _gathered(parts)

    # What a subclass overrides.

    @abstractmethod
    def stray(self) -> Iterator[Step | Other]:
        """Deals with input at `at` that does not start with "<", and moves `at` past it."""

    def prepared(self, message: bytes) -> bytes:
        """What is delivered for a message. Raises MessageError."""
        check_message(message, self.rules.depth)
        return message

    # The steps that `stray` may yield. Each `start` is where a message began, and they come in order.

    def starve(self, keep: int | None = None) -> Stop:
        """Asks for more input, and forgets what lies before `keep`, or else before `at`."""
        self._false_alarm &= self.waiting
        self.buffer.release(self.at if keep is None else keep)
        return MORE

    def await_input(self) -> Iterator[Stop]:
        """Starves until more has come, or the input has ended."""
        end = self.buffer.end
        while self.buffer.end == end and not self.buffer.finished:
            yield self.starve()

    def checked(self, message: bytes, start: int) -> bytes | Rejected:
        """The prepared message, if it is well-formed and within the rules."""
        try:
            message = self.prepared(message)
        except MessageError as error:
            return self.reject(Fault(error.code, str(error)), start)
        if len(message) > self.rules.size:
            return self.reject(too_large(self.rules.size), start)
        return message

    def reject(self, fault: Fault, start: int) -> Rejected:
        self._last_rejected = True
        return Rejected(fault.code, fault.reason, self.buffer.line_at(start))

    def skip_to_message(self) -> Iterator[Stop]:
        """Moves `at` past input that has been rejected."""
        return self._skip(self._search(self.at, frozenset(), lines=True))

    def run_counted(self) -> Generator[Step, None, bool]:
        """The fast path for messages that follow `PUB <bytes>`. Returns whether the first is unfinished."""
        if not self._runner:
            return False
        buffer = self.buffer
        batch, end, unfinished = self._runner.counted(buffer.data, self.at - buffer.base, len(buffer.data))
        self.at = buffer.base + end
        if batch:
            yield batch
        return unfinished and not batch

    def _read(self) -> Iterator[Step | Other]:
        buffer = self.buffer
        while True:
            for _ in range(STRIDE):
                self.at = buffer.skip(tokens.SEPARATORS, self.at)
                if self.at == buffer.end:
                    self._broken = None
                    yield self.starve()
                    break
                self._between = False
                yield from self._next()
                self._between = True
            else:
                yield PAUSE

    def _next(self) -> Iterator[Step | Other]:
        head = self.buffer.peek(self.at, len(tokens.NETCONF_MARK))
        if head.startswith(b"<"):
            if self._shortcut and (message := self._vouched()):
                yield message
            else:
                yield from self._messages()
        elif not self.buffer.finished and any(_begins(head, mark) for mark in (BOM, tokens.NETCONF_MARK)):
            yield self.starve()
        elif not tokens.SEPARATORS.match(head):
            yield from self.stray()

    def _vouched(self) -> bytes | None:
        """Takes an ordinary message without a walk: what lxml accepts is whole, however its end was found."""
        if self._last_rejected:  # in a flood of broken messages, asking lxml would only add to the walk
            return None
        found = self.buffer.match(tokens.likely_message(), self.at, self.at + min(self.rules.size, GLANCE))
        if not found:
            return None
        message = bytes(found[0])
        try:
            check_message(message, self.rules.depth)
        except MessageError:
            return None
        self.at += len(message)
        self._remember(message)
        return message

    def _messages(self) -> Iterator[Step]:
        if self._broken and self._broken.move_to(self.at) and self._at_message():
            yield from self._message(self._broken)
            return
        start, unfinished = self.at, False
        if self._runner and start >= self._walk_until:
            unfinished = yield from self._run()
        if unfinished and self._may_rescan(start):
            yield from self.await_input()
        elif self.at == start:
            yield from self._unusual()

    def _at_message(self) -> bool:
        """Whether the start tag at which reading stands opens a message."""
        return True

    def _unusual(self) -> Iterator[Step]:
        yield from self._message(Walk(self.buffer, self.at, self.rules))

    def _fast_path(self, data: bytes | bytearray, start: int, stop: int) -> tuple[Batch | None, int, bool]:
        return self._runner.messages(data, start, stop) if self._runner else (None, start, False)

    def _run(self) -> Generator[Step, None, bool]:
        """Returns whether the run stopped only for want of input."""
        buffer = self.buffer
        stop = self._broken.open[0].start if self._broken and self._broken.open else buffer.end
        batch, end, unfinished = self._fast_path(buffer.data, self.at - buffer.base, stop - buffer.base)
        self.at = buffer.base + end
        if batch:
            self._remember(batch[-1])
            yield batch
        return unfinished and stop == buffer.end

    def _may_rescan(self, run_start: int) -> bool:
        """Whether an unfinished message can be left for the next run, which a walk would only slow down."""
        buffer, length = self.buffer, self.buffer.end - self.at
        self._rescanned = self._rescanned + length if self.at == run_start else length
        if buffer.finished or self._rescanned > RESCANS * length or (self.commands and awaits_answer(buffer)):
            return False
        root = buffer.match(_ROOT, self.at)
        if not root:
            return length < 64 and b"\n" not in buffer.peek(self.at, 64)
        return all(buffer.data.find(b"\n%s<%s" % (mark, root[1]), root.end()) < 0 for mark in (b"", BOM))

    def _remember(self, message: bytes) -> None:
        self._last_root = tokens.root_name(message)[:LONGEST]
        self._last_declared = message.startswith(b"<?")
        self._last_rejected = False
        self._rescanned = 0

    def _message(self, walk: Walk) -> Iterator[Step]:
        if (yield from self._follow(walk)):
            self.at = walk.at
            if walk.is_message:
                message = self.buffer.slice(walk.start, walk.at)
                if self.buffer.follows_bom(walk.start):
                    message = after_bom(message)
                checked = self.checked(message, walk.start)
                if isinstance(checked, bytes):
                    self._remember(message)
                yield checked

    def _follow(self, walk: Walk) -> Generator[Step, None, bool]:
        """Returns whether the walk came to its end. If not, the message has been rejected and skipped."""
        buffer, watch, waited = self.buffer, None, False
        for step in walk.steps:
            if step is PAUSE:
                yield step
                continue
            if step is not MORE or buffer.final:
                yield from self._recover(walk, step if isinstance(step, Fault) else _cut_off(walk))
                return False
            if watch is None or watch.anchor != anchor_of(walk):
                watch = Search(buffer, anchor_of(walk), marks_of(walk), self.rules.size, followers=True)
            watch.read, end = walk.token, buffer.end
            while (seen := next(watch.steps, None)) is PAUSE:
                yield seen
            if buffer.end != end or buffer.final:  # more came during a pause
                watch = None
                continue
            if seen is None and watch.at < self._expired_at:
                yield self._give_up(walk, _cut_off(walk))
                self.at = watch.at
                return False
            self.waiting = seen is None or (self.commands and awaits_answer(buffer))
            yield self.starve()
            waited, self.waiting = self.waiting, False
        self._false_alarm |= waited
        return True

    def _give_up(self, walk: Walk, fault: Fault) -> Rejected:
        if not self._broken or walk.start >= self._broken.at:
            self._broken_root = walk.open[0].name[:LONGEST] if walk.open else b""
        if not self._broken or walk.at >= self._broken.at:
            self._broken = walk
        return self.reject(fault, walk.start)

    def _recover(self, walk: Walk, fault: Fault) -> Iterator[Step]:
        marks = marks_of(walk)
        if not walk.open and fault.code == "too-large" and marks.names:
            marks = Marks(marks.names, marks.stem)  # its start tag is long, not cut off
        yield self._give_up(walk, fault)
        # What looked like a message may be a part of an outer one, which then ends the skipping too.
        search = self._search(anchor_of(walk), marks.names | {self._broken_root}, marks.stem, marks.lines)
        search.read = walk.token
        yield from self._skip(search)

    def _search(self, anchor: int, names: frozenset[bytes], stem: bytes = b"", lines: bool = False) -> Search:
        names = (names | {self._last_root} if lines else names) - {b""}
        marks = Marks(names, stem, self._record, lines, self.commands)
        return Search(self.buffer, anchor, marks, self.rules.size)

    def _skip(self, search: Search) -> Iterator[Stop]:
        for step in search.steps:
            self.waiting = step is MORE and self.commands and awaits_answer(self.buffer)
            yield self.starve(search.keep) if step is MORE else step
        self.waiting = False
        self.at = search.at
        if search.passed_unclosed:  # each run would look for its end again
            self._walk_until = self.buffer.end


def _begins(head: bytes, mark: bytes) -> bool:
    return len(head) < len(mark) and mark.startswith(head)


def _cut_off(walk: Walk) -> Fault:
    where = f": <{shown(walk.open[0].name)}> is never closed" if walk.open else ""
    return Fault("bad-xml", f"the message is cut off{where}")


def _gathered(parts: list[bytes | Batch]) -> Batch:
    """A run alone keeps its scan."""
    if len(parts) == 1 and isinstance(parts[0], Batch):
        return parts[0]
    batches: list[Batch] = []
    for kind, group in groupby(parts, type):
        alike: list[Any] = list(group)
        batches += [Batch.of(alike)] if kind is bytes else alike
    return Batch.join(batches)
