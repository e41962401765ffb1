"""Finds and reads the records that a stored log already has, and chooses which of them to evict."""

import sys
from collections import deque
from collections.abc import Callable
from operator import attrgetter

from sortedcontainers import SortedKeyList

from seshat.overlay.stream import Page

from ...storage import StorageError
from ..memory import Tail
from .records import Header, LostHeader, State, Store

MAX_MARKS = 4096
CACHED_READS = 4  # a record may be several pages, and a reader may ask for one page several times
MAX_EVICTION = 32 << 20  # at once, so that appends do not wait long


class Archive:
    """The records from `oldest` to `newest`. It remembers some headers, as marks from which to search."""

    def __init__(self, store: Store, oldest: Header, newest: Header, retain: int) -> None:
        self.oldest = oldest
        self.newest = newest
        self._store = store
        self._retain = retain
        self._marks = SortedKeyList([newest], key=attrgetter("before.last", "number"))
        self._cache: deque[Tail] = deque(maxlen=CACHED_READS)

    @property
    def first(self) -> int:
        return self.oldest.before.last + 1

    @property
    def size(self) -> int:
        return self.newest.after.size - self.oldest.before.size

    @property
    def is_empty(self) -> bool:
        return self.newest.after.last < self.first

    def extend(self, header: Header) -> None:
        self.newest = header
        if not self._marks or header.before.size - self._marks[-1].before.size > self._retain // 1024:
            self._mark(header)

    def size_from(self, position: int) -> int:
        """Returns an upper bound on the bytes from that position on."""
        end = self.newest.after
        return end.size - self._mark_before(position).before.size if position <= end.last else 0

    async def read(self, first: int) -> Page:
        """Returns the page from `first` on. It starts later if messages were evicted or cannot be read."""
        end = self.newest.after
        if first > end.last:
            return Page(first, end.head)
        for cached in self._cache:
            if cached.first <= first <= cached.head:
                return cached.read(first)
        found = await self.search(lambda state: state.last >= first, self._mark_before(first))
        if not (records := await self._store.read((found or self.newest).number)):
            raise StorageError(f"the record of position {first} is missing")
        if isinstance(lost := records[0].header, LostHeader):
            return Page(lost.after.last + 1, lost.after.last)
        cached = Tail(records[0].header.before.last, sys.maxsize)
        for at, (header, envelopes) in enumerate(records):
            if isinstance(header, LostHeader) or (at and header.previous != records[at - 1].header.number):
                break  # the next read meets what is missing
            for envelope in envelopes:
                cached.add(envelope)
            cached.head, reached = header.after.head, header
        self._mark(reached)
        self._cache.appendleft(cached)
        return cached.read(first)

    async def search(self, wanted: Callable[[State], bool], start: Header | None = None) -> Header | None:
        """Finds the first record after which the state is as wanted. It must stay so from there on."""
        start, found = start or self.oldest, self.newest
        if wanted(start.after):
            return start
        if not wanted(found.after):
            return None
        low, high, stride = start.number + 1, found.number, 1
        while low < high:
            middle = min(low + stride - 1, (low + high) // 2)  # most of what is sought lies near the start
            if not (header := await self._store.header(middle)):
                raise StorageError(f"record {found.number} is missing")
            if wanted(header.after):
                high, found = middle, header
            else:
                low, stride = header.number + 1, 4 * stride
        return found

    async def first_after(self, position: int) -> Header:
        """Finds the first record written once the head had reached that position, else the newest."""
        found = await self.search(lambda state: state.head >= position) or self.newest
        if found.before.head >= position or found.number >= self.newest.number:
            return found
        return await self._store.header(found.number + 1) or self.newest

    async def oldest_to_keep(self, cutoff: float) -> Header | None:
        """Finds the oldest record that retention keeps, or None if all of them may go."""
        floor = self.newest.after.size - self._retain
        enough = self.oldest.after.size + MAX_EVICTION
        return await self.search(
            lambda state: (state.time >= cutoff and state.size > floor) or state.size > enough
        )

    def begin_at(self, oldest: Header) -> None:
        if oldest.number > self.oldest.number:
            self.oldest = oldest
            while self._marks and self._marks[0].number <= oldest.number:
                self._marks.pop(0)

    def _mark(self, header: Header) -> None:
        if len(self._marks) >= MAX_MARKS:
            del self._marks[::2]
        if header not in self._marks:
            self._marks.add(header)

    def _mark_before(self, position: int) -> Header:
        """Returns a known record that holds the position, or else one before it."""
        at = self._marks.bisect_key_left((position, 0))
        return self._marks[at - 1] if at else self.oldest
