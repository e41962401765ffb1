"""Adds JSON objects to the stream of XML messages. Each message's first character says which it is."""

import re
from collections.abc import Iterator

from ..batch import Batch
from ..errors import JsonError, MessageError
from ..scan import SCANNER, Names
from .buffer import MORE, PAUSE
from .elements import ElementStream
from .objects import LONGEST_MARK, ObjectSkip, ObjectWalk, cause_of, resume_marks
from .slow_path import FramingRules
from .stream import Other, Rejected, Step

if SCANNER == "compiled":
    from .whole_reads import WholeReads

# A line inside a broken object is read again as a message. Once a line lies inside this many, an object
# that starts there must end before the next such line, or reading would take quadratic time.
MAX_REREADS = 8

_OBJECT = re.compile(rb'\{[ \t\r\n]{0,4096}+(?:(?P<sure>["} \t\r\n])|\Z)')


class MessageStream(ElementStream[Other]):
    """A stream of XML and JSON messages, in any order."""

    def __init__(self, names: Names, rules: FramingRules) -> None:
        super().__init__(names, rules)
        self.in_array = False  # whose items are the messages
        self._last_opening = b""  # how the last message began, if it was JSON
        self._object_limits = rules.size, rules.depth
        self._broken_objects: list[int] = []  # how far each was read, of those that reach beyond `at`
        self._whole_reads: WholeReads | None = None

    def whole_reads(self, counted_prefix: bytes) -> "WholeReads | None":
        """Return what frames the next reads while each holds only whole messages, or None if one is begun.

        It is for a subclass that leaves the finding of messages to this class, after `next_event` has
        returned None. Call `end_whole_reads` before using the stream again.
        """
        at_rest = self._between and self.at == self.buffer.end and not self.buffer.finished
        if self._fast_path and at_rest and not self._is_recovering:
            self._whole_reads = self._whole_reads or WholeReads(self._fast_path, counted_prefix)
            return self._whole_reads
        return None

    def end_whole_reads(self) -> None:
        """Move past the reads that `whole_reads` has taken."""
        if (reads := self._whole_reads) and reads.length:
            self.buffer.pass_over(reads.length, reads.lines, reads.last_line, reads.last_read)
            self.at = self.buffer.end
            if reads.last_bare:
                self._remember(reads.last_bare[-1])
            self._has_json |= reads.has_json
            reads.clear()

    @property
    def _is_recovering(self) -> bool:
        return self._broken is not None or bool(self._broken_objects)

    def _next(self) -> Iterator[Step | Other]:
        if self._broken_objects:
            self._broken_objects = [end for end in self._broken_objects if end > self.at]
        byte = self.buffer.peek(self.at)
        if byte == b"{" and (starts := self._starts_object()) is not False:
            return self._objects() if starts else self.await_input()
        return self._skip_rest() if self._in_broken_object() else super()._next()

    def _has_no_follower(self) -> bool:
        buffer = self.buffer
        if buffer.peek(self.at) != b"{":
            return super()._has_no_follower()
        searched = self._searched[1] - LONGEST_MARK if self._searched[0] == self.at else 0
        self._searched = self.at, buffer.end
        return buffer.search(self._object_marks(), max(self.at, searched)) is None

    def _remember_run(self, batch: Batch) -> None:
        self._has_json |= batch.scan is not None and batch.scan.has_json
        super()._remember_run(batch)

    def _remember(self, message: bytes) -> None:
        super()._remember(message)
        self._last_opening = message[:32].partition(b":")[0] if message.startswith(b"{") else b""
        self._has_json = self._has_json or bool(self._last_opening)

    def _starts_object(self) -> bool | None:
        """Whether the "{" at which reading stands opens a message. None if it is too early to tell."""
        found = self.buffer.match(_OBJECT, self.at)
        return (
            None if found and not (found["sure"] or self.buffer.finished) else bool(found and found["sure"])
        )

    def _objects(self) -> Iterator[Step]:
        if self._broken:
            self._broken.move_to(self.at)
        may_run = self._fast_path and len(self._broken_objects) < MAX_REREADS
        if not (may_run and (yield from self._take_runs(self._run_limit))):
            yield from self._object()

    def _object(self) -> Iterator[Step]:
        buffer, start, marks = self.buffer, self.at, self._object_marks()
        is_limited = len(self._broken_objects) >= MAX_REREADS  # each would be read to the same end again
        stop = buffer.search(marks, start, max(self._broken_objects)) if is_limited else None
        walk = ObjectWalk(buffer, start, *self._object_limits, stop)
        checked: bytes | Rejected
        try:
            yield from self._follow_object(walk, marks)
            checked = self.check(buffer.slice(start, walk.at), start)
        except JsonError:
            checked = self.reject(cause_of(buffer, start, walk.at, marks), start)
        except MessageError as error:
            checked = self.reject(error, start)
        else:
            if isinstance(checked, bytes) or buffer.peek(start) != b"{":
                self._remember(buffer.slice(start, walk.at))
                self.at = walk.at
        yield checked
        if self.at == start:
            self._broken_objects = [end for end in (*self._broken_objects, walk.at) if end > start]
            yield from self._skip_rest(ObjectSkip(buffer, start, marks, in_array=self.in_array))

    def _follow_object(self, walk: ObjectWalk, marks: re.Pattern[bytes]) -> Iterator[Step]:
        """Follow a walk to its end. Raises MessageError, also if the rest will not come in time."""
        buffer, follower, searched, waited = self.buffer, None, walk.start, False
        for step in walk.steps:
            if step is PAUSE:
                yield step
                continue
            if follower is None:
                follower, searched = buffer.search(marks, searched), max(searched, buffer.end - LONGEST_MARK)
            if buffer.finished or (follower is not None and follower + 1 < self._expired_at):
                walk.at = buffer.end
                raise JsonError("it is cut off")
            self.waiting = follower is not None
            yield self.need_input()
            waited, self.waiting = self.waiting, False
        self._wait_is_stale |= waited

    def _object_marks(self) -> re.Pattern[bytes]:
        """Return a pattern for where reading would resume, if the object at which it stands is broken."""
        return resume_marks(self.buffer.indent_of(self.at), self.resume_words)

    def _in_broken_object(self) -> bool:
        """Whether reading stands in what is left of a broken object, after a message that was inside it."""
        return self.at < max(self._broken_objects, default=0) and self.buffer.peek(self.at) in b',]}"'

    def _skip_rest(self, skip: ObjectSkip | None = None) -> Iterator[Step]:
        skip = skip or ObjectSkip(self.buffer, self.at, resume_marks(0, self.resume_words))
        for step in skip.steps:
            self.at = skip.at
            yield self.need_input() if step is MORE else step
        self.at = skip.at
        if skip.ran_out:
            self.in_array = False  # the array is cut off too, which needs no second report
