"""The base of all readers of bare messages. For XML, it chooses between fast path, walk and recovery."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from itertools import groupby, repeat
from typing import Any, Generic, NamedTuple, TypeVar

from ..batch import Batch
from ..encoding import BOM, after_bom
from ..errors import HeaderError, MessageError, MessageSizeError
from ..headers import recode_headers
from ..scan import MAX_DEPTH, SCANNER, Names, check_message
from ..scan.doctype import ENTITY, expanded_size
from ..scan.document import too_large
from ..scan.entities import too_large_expanded
from . import tokens
from .buffer import MORE, PAUSE, STRIDE, Buffer, Stop
from .recovery import MAX_NAME, Marks, ResumeSearch, anchor_of, count_repeats, ends_with_word, marks_of
from .slow_path import FramingRules, TagWalk, shown

if SCANNER == "compiled":
    from .fast_path import FastPath

CUT_OFF_TIMEOUT = 2.0  # seconds for which messages wait behind one that may have been cut off
FLOOD = 100  # rejections in a row, after which copies of a broken message are rejected together
FLOOD_CHECK = 20  # rejections between two searches for such copies
RESCANS = 32  # scanning an unfinished message afresh is about this much quicker than walking it once
MAX_GATHERED = 1 << 20  # bytes of messages from the slow path in one batch
GLANCE = 8 << 10  # bytes in which a root's end tag is looked for; no limit would take quadratic time

_ROOT = re.compile(rb"(?s)(?:(?><!--.{0,8192}?-->|<[?!][^<>]{0,512}>)\s{0,64}){0,8}<(%s)" % tokens.NAME)


class Rejected(NamedTuple):
    """A message that was skipped, or `times` messages with the same fault. The first began at `line`."""

    code: str
    reason: str
    line: int
    kind: type[MessageError] = MessageError
    times: int = 1

    @classmethod
    def of(cls, error: MessageError, line: int) -> "Rejected":
        return cls(error.code, str(error), line, type(error))


Other = TypeVar("Other")  # the events that a subclass adds
Step = bytes | Batch | Rejected | Stop


class ElementStream(ABC, Generic[Other]):
    """Turns bytes into events, with no I/O. The events do not depend on where the reads fall.

    A subclass says in `read_other` what input means that starts no message. It reads `buffer`, moves `at`,
    and keeps to `rules`. Only the framers, which change how messages are found, use private members.
    """

    resume_words: tuple[bytes, ...] = ()  # one of these, alone on a line, ends a broken message
    _record = b""  # so does a start tag with this local name

    def __init__(self, names: Names, rules: FramingRules) -> None:
        if not 1 <= rules.depth <= MAX_DEPTH:
            raise ValueError(f"the depth limit must lie between 1 and {MAX_DEPTH}")
        self.waiting = False  # messages are held back behind one that may have been cut off: see `expire`
        self.rules = rules
        self._runner = FastPath(names, rules.size, rules.depth) if SCANNER == "compiled" else None
        self._shortcut = SCANNER != "compiled"  # whether `_take_by_pattern` replaces the fast path
        self.buffer = Buffer()
        self.at = 0  # all before this is dealt with
        self._between = True  # rather than in a message, or skipping one
        self._last_root, self._last_declared = b"", False
        self._has_json = False  # until then, a line of JSON inside broken XML is taken for its text
        self._rejections = 0  # since the last good message
        self._broken: TagWalk | None = None  # the last walk that failed, which may have read far ahead
        self._broken_root = b""  # of the outermost broken message
        self._broken_until = 0  # how far that was read
        self._expired_at = 0  # messages that start before this have waited long enough
        self._false_alarm = False
        self._walk_until = 0  # the fast path is not tried before this
        self._counted_until = 0  # nor that for counted messages before this
        self._searched = -1, 0  # the start of the unfinished message, and how far it was searched
        self._rescanned = 0  # bytes of the unfinished message, over all runs
        self._held: Rejected | Other | None = None
        self._steps: Iterator[Step | Other] = self._read()

    @property
    def buffered(self) -> int:
        return len(self.buffer.data)

    @property
    def _sender_waits(self) -> bool:
        """Whether the input stops after a resume word, so that the sender probably waits for an answer."""
        return ends_with_word(self.buffer, self.resume_words)

    def feed(self, data: bytes | memoryview) -> None:
        self.buffer.feed(data)

    def finish(self) -> None:
        """Mark the end of the input. The last events are still to be fetched."""
        self.buffer.finished = True

    def close(self) -> None:
        """Free a half-read message now. No event follows.

        Dropping the stream is not enough: it and its walks are cycles, through their generators.
        """
        self._steps, self._broken, self._held = repeat(MORE), None, None
        self.waiting = self._between = False
        self.buffer.clear()

    def expire(self) -> None:
        """Reject the message that others wait behind. Call it when `waiting` has held for CUT_OFF_TIMEOUT."""
        if self._false_alarm:  # the wait began with another message, which turned out well-formed
            self._false_alarm = False
        elif self.waiting:
            self.waiting = False
            self._expired_at = self.buffer.end
            if self._sender_waits:
                self.buffer.stalled_at = self.buffer.end

    def next_event(self) -> Batch | Rejected | Other | None:
        """Return the next event, or None if more input is needed. An empty batch is a chance to pause."""
        if self._held is not None:
            event, self._held = self._held, None
            return event
        parts: list[bytes | Batch] = []
        size = 0
        while isinstance(step := next(self._steps), (bytes, Batch)):
            parts.append(step)
            if isinstance(step, bytes):  # with entities, a short input may stand for a very long message
                size += MAX_GATHERED if ENTITY in step else len(step)
            if len(parts) == STRIDE or size >= MAX_GATHERED:
                return _gathered(parts)
        if isinstance(step, Stop):
            return _gathered(parts) if parts or step is PAUSE else None
        if not parts:
            return step
        self._held = step
        return _gathered(parts)

    # What a subclass overrides.

    @abstractmethod
    def read_other(self) -> Iterator[Step | Other]:
        """Deal with input at `at` that starts no message, and move `at` past it."""

    def prepare(self, message: bytes) -> bytes:
        """Check a message, and return what is delivered for it. Raises MessageError."""
        check_message(message, self.rules.depth)
        if (expanded_size(message) or 0) > self.rules.size:
            raise too_large_expanded(self.rules.size)
        return message

    # The steps that `read_other` may yield. Each `start` is where a message began, and they come in order.

    def need_input(self, keep: int | None = None) -> Stop:
        """Ask for more input, and forget what lies before `keep`, or else before `at`."""
        self._false_alarm &= self.waiting
        self.buffer.release(self.at if keep is None else keep)
        return MORE

    def await_input(self) -> Iterator[Stop]:
        """Ask for input until more has come, or the input has ended."""
        end = self.buffer.end
        while self.buffer.end == end and not self.buffer.finished:
            yield self.need_input()

    def check(self, message: bytes, start: int) -> bytes | Rejected:
        """Return the prepared message, or its rejection."""
        try:
            message = self.prepare(message)
        except MessageError as error:
            return self.reject(error, start)
        if len(message) > self.rules.size:
            return self.reject(too_large(self.rules.size), start)
        return message

    def reject(self, error: MessageError, start: int) -> Rejected:
        self._rejections += 1
        return Rejected.of(error, self.buffer.line_at(start))

    def skip_to_message(self) -> Iterator[Stop]:
        """Move `at` past input that has been rejected."""
        return self._skip(self._search(self.at, frozenset(), lines=True))

    def run_counted(self, prefix: bytes) -> Generator[Step, None, bool]:
        """Frame messages that follow a line `<prefix><size>`. Return whether the first is unfinished."""
        if not self._runner or self.at < self._counted_until:
            return False
        buffer = self.buffer
        batch, end, unfinished = self._runner.counted(
            buffer.data, self.at - buffer.base, len(buffer.data), prefix
        )
        start, self.at = self.at, buffer.base + end
        if batch and batch.headers is not None:
            try:
                batch.headers = _checked_headers(batch.headers)
            except HeaderError:  # the slow path finds which they are, and the run is not tried again
                self.at, self._counted_until = start, self.at
                return False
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
                    yield from self._at_end() if buffer.finished else ()
                    yield self.need_input()
                    break
                self._between = False
                head = buffer.peek(self.at, len(tokens.NETCONF_MARK))
                if not buffer.finished and (_begins(head, BOM) or _begins(head, tokens.NETCONF_MARK)):
                    yield self.need_input()
                elif not tokens.SEPARATORS.match(head):
                    yield from self._next()
                self._between = True
            else:
                yield PAUSE

    def _at_end(self) -> Iterator[Step]:
        """Report what the end of the input leaves open."""
        return iter(())

    def _next(self) -> Iterator[Step | Other]:
        if self.buffer.peek(self.at) != b"<":
            yield from self.read_other()
        elif self._shortcut and (message := self._take_by_pattern()):
            yield message
        else:
            yield from self._messages()

    def _take_by_pattern(self) -> bytes | None:
        """Take an ordinary message without a walk: what lxml accepts is whole, however its end was found."""
        if self._rejections:  # in a flood of broken messages, asking lxml would only add to the walk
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
        yield from self._message(TagWalk(self.buffer, self.at, self.rules))

    def _fast_path(self, data: bytes | bytearray, start: int, stop: int) -> tuple[Batch | None, int, bool]:
        return self._runner.messages(data, start, stop) if self._runner else (None, start, False)

    def _run(self) -> Generator[Step, None, bool]:
        """Run the fast path. Return whether it stopped only because the input ran out."""
        buffer = self.buffer
        stop = self._broken.open[0].start if self._broken and self._broken.open else buffer.end
        batch, end, unfinished = self._fast_path(buffer.data, self.at - buffer.base, stop - buffer.base)
        self.at = buffer.base + end
        if batch:
            self._remember_run(batch)
            yield batch
        return unfinished and stop == buffer.end

    def _may_rescan(self, run_start: int) -> bool:
        """Whether an unfinished message can be left for the next run, which a walk would only slow down."""
        buffer, length = self.buffer, self.buffer.end - self.at
        self._rescanned = self._rescanned + length if self.at == run_start else length
        if buffer.finished or self._rescanned > RESCANS * length or self._sender_waits:
            return False
        return self._has_no_follower()

    def _has_no_follower(self) -> bool:
        """Whether nothing in the unfinished message looks like the start of the next."""
        buffer = self.buffer
        root = buffer.match(_ROOT, self.at)
        if not root:
            return buffer.end - self.at < 64 and b"\n" not in buffer.peek(self.at, 64)
        # Only new input is searched for the next message, or a long one would take quadratic time.
        searched = self._searched[1] - buffer.base - len(root[1]) - 8 if self._searched[0] == self.at else 0
        start = max(root.end(), searched)
        if any(buffer.data.find(b"\n%s<%s" % (mark, root[1]), start) >= 0 for mark in (b"", BOM)):
            return False
        self._searched = self.at, buffer.end
        return True

    def _remember_run(self, batch: Batch) -> None:
        self._remember(batch[-1])

    def _remember(self, message: bytes) -> None:
        self._last_root = tokens.root_name(message)[:MAX_NAME] if message[:1] != b"{" else b""
        self._last_declared = message.startswith(b"<?")
        self._rejections = 0
        self._rescanned = 0

    def _message(self, walk: TagWalk) -> Iterator[Step]:
        if (yield from self._follow(walk)):
            self.at = walk.at
            if walk.is_message:
                message = self.buffer.slice(walk.start, walk.at)
                if self.buffer.follows_bom(walk.start):
                    message = after_bom(message)
                checked = self.check(message, walk.start)
                if isinstance(checked, bytes):
                    self._remember(message)
                yield checked
                if isinstance(checked, Rejected):
                    yield from self._reject_repeats(walk, checked, any_values=False)

    def _reject_repeats(self, walk: TagWalk, rejected: Rejected, *, any_values: bool) -> Iterator[Step]:
        """In a flood, reject the copies of a broken message together, as walking each would be slow."""
        if self._rejections < FLOOD or self._rejections % FLOOD_CHECK or rejected.kind is MessageSizeError:
            return
        buffer = self.buffer
        self.at = buffer.skip(tokens.SEPARATORS, self.at)
        count, end = count_repeats(
            buffer, walk.start, self.at, walk.at, self.rules.size, any_values=any_values
        )
        if count:
            rejected = rejected._replace(line=buffer.line_at(self.at), times=count)
            if walk.at > self.at:  # each copy lies inside the one before
                self._broken_until = max(self._broken_until, end + 1)
            self.at = end
            yield rejected

    def _follow(self, walk: TagWalk) -> Generator[Step, None, bool]:
        """Follow a walk, and return whether it ended. If not, the message has been rejected and skipped."""
        buffer, watch, waited = self.buffer, None, False
        for step in walk.steps:
            if step is PAUSE:
                yield step
                continue
            if step is not MORE or buffer.final:
                yield from self._recover(walk, step if isinstance(step, MessageError) else _cut_off(walk))
                return False
            if watch is None or watch.anchor != anchor_of(walk):
                marks = marks_of(walk)._replace(objects=self._has_json)
                watch = ResumeSearch(buffer, anchor_of(walk), marks, self.rules.size, followers=True)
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
            self.waiting = seen is None or self._sender_waits
            yield self.need_input()
            waited, self.waiting = self.waiting, False
        self._false_alarm |= waited
        return True

    def _give_up(self, walk: TagWalk, fault: MessageError) -> Rejected:
        if walk.start >= self._broken_until:
            self._broken_root = walk.open[0].name[:MAX_NAME] if walk.open else b""
        self._broken_until = max(self._broken_until, walk.at)
        if not self._broken or walk.at >= self._broken.at:
            self._broken = walk
        return self.reject(fault, walk.start)

    def _recover(self, walk: TagWalk, fault: MessageError) -> Iterator[Step]:
        in_flood = self._rejections >= FLOOD and walk.start < self._broken_until
        if in_flood and walk.after_wrong_end_tag and len(walk.open) == 1:
            yield self._give_up(walk, fault)
            self.at = walk.at  # this sender never closes its root, so its own end tag will not come
            return
        marks = marks_of(walk)
        if not walk.open and fault.code == "too-large" and marks.names:
            marks = Marks(marks.names, marks.stem)  # its start tag is long, not cut off
        yield (rejected := self._give_up(walk, fault))
        # What looked like a message may be a part of an outer one, which then ends the skipping too.
        search = self._search(anchor_of(walk), marks.names | {self._broken_root}, marks.stem, marks.lines)
        search.read = walk.token
        yield from self._skip(search)
        yield from self._reject_repeats(walk, rejected, any_values=True)

    def _search(
        self, anchor: int, names: frozenset[bytes], stem: bytes = b"", lines: bool = False
    ) -> ResumeSearch:
        names = (names | {self._last_root} if lines else names) - {b""}
        objects = (lines or self._has_json) and not self._record
        marks = Marks(names, stem, self._record, lines, self.resume_words, objects)
        return ResumeSearch(self.buffer, anchor, marks, self.rules.size)

    def _skip(self, search: ResumeSearch) -> Iterator[Stop]:
        for step in search.steps:
            self.waiting = step is MORE and self._sender_waits
            yield self.need_input(search.keep) if step is MORE else step
        self.waiting = False
        self.at = search.at
        if search.passed_unclosed:  # each run would look for its end again
            self._walk_until = self.buffer.end


def _checked_headers(written: Batch) -> Batch:
    """Encode the headers that a publisher wrote. Raises HeaderError."""
    each = list(written)
    encoded = {headers: recode_headers(headers) for headers in set(each)}
    return Batch.of([encoded[headers] for headers in each])


def _begins(head: bytes, mark: bytes) -> bool:
    return len(head) < len(mark) and mark.startswith(head)


def _cut_off(walk: TagWalk) -> MessageError:
    where = f": <{shown(walk.open[0].name)}> is never closed" if walk.open else ""
    return MessageError(f"the message is cut off{where}")


def _gathered(parts: list[bytes | Batch]) -> Batch:
    """Join the parts into one batch. A single batch keeps its scan."""
    if len(parts) == 1 and isinstance(parts[0], Batch):
        return parts[0]
    batches: list[Batch] = []
    for kind, group in groupby(parts, type):
        alike: list[Any] = list(group)
        batches += [Batch.of(alike)] if kind is bytes else alike
    return Batch.join(batches)
