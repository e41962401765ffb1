"""Reads a stream of XML messages. For each, it chooses between the fast path, a walk and recovery."""

from collections.abc import Generator, Iterator

from ..encoding import BOM, after_bom
from ..errors import MessageError, MessageSizeError
from ..lazy_patterns import lazy_pattern
from ..scan import Names, check_message
from . import tokens
from .buffer import MORE, PAUSE, Stop
from .recovery import MAX_NAME, Marks, ResumeSearch, anchor_of, count_repeats, marks_of
from .slow_path import FramingRules, TagWalk, shown
from .stream import Other, Rejected, Step, Stream

FLOOD = 100  # rejections in a row, after which copies of a broken message are rejected together
FLOOD_CHECK = 20  # rejections between two searches for such copies
MAX_PATTERN_MATCH = 8 << 10  # bytes searched for a root's end tag; no limit would take quadratic time

_ROOT = lazy_pattern(rb"(?s)(?:(?><!--.{0,8192}?-->|<[?!][^<>]{0,512}>)\s{0,64}){0,8}<(%s)" % tokens.NAME)


class ElementStream(Stream[Other]):
    """A stream in which each "<" outside a message starts an XML message, or what may stand before one."""

    _record = b""  # a start tag with this local name ends a broken message

    def __init__(self, names: Names, rules: FramingRules) -> None:
        super().__init__(names, rules)
        self._takes_by_pattern = not self._fast_path  # which is what replaces the fast path
        self._last_root, self._last_declared = b"", False
        self._has_json = False  # until then, a line of JSON inside broken XML is taken for its text
        self._broken: TagWalk | None = None  # the last walk that failed, which may have read far ahead
        self._broken_root = b""  # of the outermost broken message
        self._broken_until = 0  # how far that was read
        self._walk_until = 0  # the fast path is not tried before this
        self._searched = -1, 0  # the start of the unfinished message, and how far it was searched

    def skip_to_message(self) -> Iterator[Stop]:
        """Move `at` past input that has been rejected."""
        return self._skip(self._search(self.at, frozenset(), lines=True))

    @property
    def _is_recovering(self) -> bool:
        return self._broken is not None

    @property
    def _run_limit(self) -> int | None:
        """Where the fast path must stop, because the element there is already known never to close."""
        return self._broken.open[0].start if self._broken and self._broken.open else None

    def _forget_broken(self) -> None:
        self._broken = None

    def _next(self) -> Iterator[Step | Other]:
        if self.buffer.peek(self.at) != b"<":
            return super()._next()
        if self._takes_by_pattern and (message := self._take_by_pattern()):
            return iter([message])
        return self._messages()

    def _take_by_pattern(self) -> bytes | None:
        """Take an ordinary message without a walk: what lxml accepts is whole, however its end was found."""
        if self._rejections:  # in a flood of broken messages, asking lxml would only add to the walk
            return None
        found = self.buffer.match(
            tokens.likely_message(), self.at, self.at + min(self.rules.size, MAX_PATTERN_MATCH)
        )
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
        may_run = self._fast_path and self.at >= self._walk_until
        if not (may_run and (yield from self._take_runs(self._run_limit))):
            yield from self._unusual()

    def _at_message(self) -> bool:
        """Whether the start tag at which reading stands opens a message."""
        return True

    def _unusual(self) -> Iterator[Step]:
        yield from self._message(TagWalk(self.buffer, self.at, self.rules))

    def _has_no_follower(self) -> bool:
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

    def _remember(self, message: bytes) -> None:
        super()._remember(message)
        self._last_root = tokens.root_name(message)[:MAX_NAME] if message[:1] != b"{" else b""
        self._last_declared = message.startswith(b"<?")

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
        self._wait_is_stale |= waited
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


def _cut_off(walk: TagWalk) -> MessageError:
    where = f": <{shown(walk.open[0].name)}> is never closed" if walk.open else ""
    return MessageError(f"the message is cut off{where}")
