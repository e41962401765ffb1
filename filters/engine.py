"""The engine as a library: query texts in, messages in, the ids of the matching queries out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from threading import Condition, Lock

from .index import Index
from .syntax import parse


class SharedLock:
    """A readers-writer lock, not re-entrant. New readers wait behind a waiting writer."""

    def __init__(self) -> None:
        self._gate = Lock()  # a writer keeps it; a reader only passes through
        self._readers: list[None] = []  # a count that is safe to change from any thread
        self._drained = Condition(Lock())

    def __enter__(self) -> None:
        """Holds the lock to read."""
        with self._gate:
            self._readers.append(None)

    def __exit__(self, *_: object) -> None:
        self._readers.pop()
        if self._gate.locked():
            with self._drained:
                self._drained.notify()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._gate:
            if self._readers:
                with self._drained:
                    self._drained.wait_for(lambda: not self._readers)
            yield


class Engine:
    """A changing set of queries, matched against messages of XML or JSON.

    Every method may be called from any thread. Matching runs in parallel; a change waits for the calls in
    progress, and each call sees one set of queries from start to end.
    """

    def __init__(self, *, day_first: bool = False) -> None:
        """Makes an empty engine. With `day_first`, 3/10/2014 is in October, in queries and in messages."""
        self._day_first = day_first
        self._lock = SharedLock()
        self._new_ids = count(1)
        self._index = Index(day_first)
        self._handles: dict[int, int] = {}  # by id
        self._ids: list[int | dict[int, None]] = []  # by handle; a million sets of one id would be a burden

    def __len__(self) -> int:
        return len(self._handles)

    def add(self, query: str, *, sql: bool = False) -> int:
        """Adds a query, or with `sql` a selector, and returns a new id for it. Raises QueryError."""
        if not isinstance(query, str):
            raise TypeError(f"a query is str, not {type(query).__name__}")
        tree = parse(query, sql=sql, day_first=self._day_first)
        with self._lock.writing():
            handle, query_id = self._index.add(tree), next(self._new_ids)
            self._handles[query_id] = handle
            self._ids += [0] * (handle + 1 - len(self._ids))
            ids = self._ids[handle]
            if isinstance(ids, dict):
                ids[query_id] = None
            else:
                self._ids[handle] = {ids: None, query_id: None} if ids else query_id
        return query_id

    def remove(self, query_id: int) -> None:
        """Removes the query that `add` gave this id. Raises KeyError if there is none."""
        with self._lock.writing():
            handle = self._handles.pop(query_id)
            self._index.remove(handle)
            ids = self._ids[handle]
            if isinstance(ids, dict) and len(ids) > 1:
                del ids[query_id]
            else:
                self._ids[handle] = 0

    def clear(self) -> None:
        """Removes every query. Their ids are never given out again."""
        with self._lock.writing():
            self._index, self._handles, self._ids = Index(self._day_first), {}, []

    def matches(self, message: bytes | str) -> bool:
        """Says whether any query matches the message. Raises MessageError."""
        return bool(self.match(message))

    def match(self, message: bytes | str) -> list[int]:
        """Returns the ids of the queries that match the message, ascending. Raises MessageError."""
        with self._lock:
            return self._index.match([message], self._ids)[0]

    def match_many(self, messages: Iterable[bytes | str], threads: int = 1) -> list[list[int]]:
        """Returns what `match` does for each message, in order. Raises MessageError for the first bad one."""
        if isinstance(messages, bytes | str):
            raise TypeError("match_many takes several messages; use match for one")
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        messages = list(messages)  # outside the lock: a generator may wait, or call the engine itself
        with self._lock:
            return self._index.match(messages, self._ids, threads)
