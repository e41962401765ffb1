"""The base of all readers of bare messages: it turns input into events, and runs the fast path.

`elements` adds what XML needs where the fast path stops, and `mixed` does so for JSON.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from itertools import groupby, repeat
from typing import Any, Generic, NamedTuple, TypeVar

from ..batch import Batch
from ..encoding import BOM
from ..errors import HeaderError, MessageError
from ..headers import recode_headers
from ..scan import MAX_DEPTH, SCANNER, Names, check_message
from ..scan.doctype import ENTITY, expanded_size
from ..scan.document import too_large
from ..scan.entities import too_large_expanded
from .buffer import MORE, PAUSE, STRIDE, Buffer, Stop
from .recovery import ends_with_word
from .slow_path import FramingRules
from .tokens import NETCONF_MARK, SEPARATORS

if SCANNER == "compiled":
    from .fast_path import FastPath
    from .read_block import ReadBlock

CUT_OFF_TIMEOUT = 2.0  # seconds for which messages wait behind one that may have been cut off
RESCANS = 32  # scanning an unfinished message afresh is about this much quicker than walking it once
MAX_GATHERED = 1 << 20  # bytes of messages from the slow path in one batch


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
Run = tuple[Batch | None, int, bool]  # see `FastPath`


class Stream(ABC, Generic[Other]):
    """Turns bytes into events, with no I/O. The events do not depend on where the reads fall.

    A subclass says in `read_other` what input means that starts no message. It reads `buffer`, moves `at`,
    and keeps to `rules`. Only the framers, which change how messages are found, use private members.
    """

    resume_words: tuple[bytes, ...] = ()  # one of these, alone on a line, ends a broken message

    def __init__(self, names: Names, rules: FramingRules) -> None:
        if not 1 <= rules.depth <= MAX_DEPTH:
            raise ValueError(f"the depth limit must lie between 1 and {MAX_DEPTH}")
        self.waiting = False  # messages are held back behind one that may have been cut off: see `expire`
        self.rules = rules
        self.buffer = Buffer()
        self.at = 0  # all before this is dealt with
        self._fast_path = FastPath(names, rules.size, rules.depth) if SCANNER == "compiled" else None
        self._between = True  # rather than in a message, or skipping one
        self._rejections = 0  # since the last good message
        self._expired_at = 0  # messages that start before this have waited long enough
        self._wait_is_stale = False  # `waiting` began with an earlier message, which turned out well-formed
        self._counted_until = 0  # the fast path for counted messages is not tried before this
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

    def block_for(self, size: int) -> "ReadBlock | None":
        """Return room for a long read that then needs no copy, or None if `feed` is the better way."""
        held = self.buffer.data
        worthwhile = self._fast_path and isinstance(held, bytes) and len(held) < size // 4
        return ReadBlock(bytes(held), size) if worthwhile else None

    def feed_block(self, block: "ReadBlock", size: int) -> None:
        """Take what was read into a block. The stream must not have been used since the block was made."""
        self.buffer.data = block.finish(size)
        self.buffer.end += size

    def finish(self) -> None:
        """Mark the end of the input. The last events are still to be fetched."""
        self.buffer.finished = True

    def close(self) -> None:
        """Free a half-read message now. No event follows.

        Dropping the stream is not enough: it and its walks are cycles, through their generators.
        """
        self._steps, self._held = repeat(MORE), None
        self._forget_broken()
        self.waiting = self._between = False
        self.buffer.clear()

    def expire(self) -> None:
        """Reject the message that others wait behind. Call it when `waiting` has held for CUT_OFF_TIMEOUT."""
        if self._wait_is_stale:
            self._wait_is_stale = False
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
        self._wait_is_stale &= self.waiting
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

    def run_counted(self, prefix: bytes) -> Generator[Step, None, bool]:
        """Frame messages that follow a line `<prefix><size>`. Return whether the first is unfinished."""
        if not self._fast_path or self.at < self._counted_until:
            return False
        buffer = self.buffer
        batch, end, unfinished = self._fast_path.counted(
            buffer.data, self.at - buffer.base, len(buffer.data), prefix
        )
        start, self.at = self.at, buffer.base + end
        if batch and batch.headers is not None:
            try:
                batch.headers = _checked_headers(batch.headers)
            except HeaderError:  # the slow path finds which they are, so the run is not tried again
                self.at, self._counted_until = start, self.at
                return False
        if batch:
            yield batch
        return unfinished and not batch

    def _read(self) -> Iterator[Step | Other]:
        buffer = self.buffer
        while True:
            for _ in range(STRIDE):
                self.at = buffer.skip(SEPARATORS, self.at)
                if self.at == buffer.end:
                    self._forget_broken()
                    yield from self._at_end() if buffer.finished else ()
                    yield self.need_input()
                    break
                self._between = False
                head = buffer.peek(self.at, len(NETCONF_MARK))
                if not buffer.finished and _is_part_of_separator(head):
                    yield self.need_input()
                elif not SEPARATORS.match(head):
                    yield from self._next()
                self._between = True
            else:
                yield PAUSE

    def _at_end(self) -> Iterator[Step]:
        """Report what the end of the input leaves open."""
        return iter(())

    def _next(self) -> Iterator[Step | Other]:
        """Deal with what starts at `at`, which is no separator."""
        return self.read_other()

    # The fast path.

    def _run(self, data: bytes | bytearray, start: int, stop: int) -> Run:
        return self._fast_path.messages(data, start, stop) if self._fast_path else (None, start, False)

    def _take_runs(self, limit: int | None) -> Generator[Step, None, bool]:
        """Take messages on the fast path, read after read, up to a limit if there is one.

        Return False if the message at which reading stands needs the slow path.
        """
        buffer, first, first_end = self.buffer, self.at, self.buffer.end
        while True:
            start, stop = self.at, buffer.end if limit is None else limit
            batch, end, unfinished = self._run(buffer.data, start - buffer.base, stop - buffer.base)
            self.at = buffer.base + end
            if batch:
                self._remember_run(batch)
                yield batch
            if not (unfinished and stop == buffer.end and self._may_rescan(start)):
                return self.at != first or buffer.end != first_end
            yield from self.await_input()
            if self._is_recovering:
                return True

    def _may_rescan(self, run_start: int) -> bool:
        """Whether an unfinished message can be left for the next run, which a walk would only slow down."""
        buffer, length = self.buffer, self.buffer.end - self.at
        self._rescanned = self._rescanned + length if self.at == run_start else length
        if buffer.finished or self._rescanned > RESCANS * length:
            return False
        if buffer.data.find(b"\n", self.at - buffer.base) < 0:  # a word or a message would start a line
            return True
        return not self._sender_waits and self._has_no_follower()

    def _remember_run(self, batch: Batch) -> None:
        self._remember(batch[-1])

    def _remember(self, message: bytes) -> None:
        """Note the latest good message."""
        self._rejections = self._rescanned = 0

    # What the subclasses for XML and JSON supply.

    @property
    @abstractmethod
    def _is_recovering(self) -> bool:
        """Whether what is known of a broken message may still decide how later input is read."""

    @abstractmethod
    def _forget_broken(self) -> None:
        """Drop the walk of the last broken message, as all input has been dealt with."""

    @abstractmethod
    def _has_no_follower(self) -> bool:
        """Whether nothing in the unfinished message looks like the start of the next."""


def _checked_headers(written: Batch) -> Batch:
    """Encode the headers that a publisher wrote. Raises HeaderError."""
    each = list(written)
    encoded = {headers: recode_headers(headers) for headers in set(each)}
    return Batch.of([encoded[headers] for headers in each])


def _is_part_of_separator(head: bytes) -> bool:
    """Whether the bytes are only the start of a separator, so that more are needed to tell."""
    return (BOM.startswith(head) and head != BOM) or (NETCONF_MARK.startswith(head) and head != NETCONF_MARK)


def _gathered(parts: list[bytes | Batch]) -> Batch:
    """Join the parts into one batch. A single batch keeps its scan."""
    if len(parts) == 1 and isinstance(parts[0], Batch):
        return parts[0]
    batches: list[Batch] = []
    for kind, group in groupby(parts, type):
        alike: list[Any] = list(group)
        batches += [Batch.of(alike)] if kind is bytes else alike
    return Batch.join(batches)
