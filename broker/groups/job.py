"""A job is one match on its way through a group, from the log until it is done."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, repeat
from operator import add, sub

from msgspec import Struct

from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope

JOB_COST = 256  # the bytes of the objects around a message


class Job(Struct, eq=False, gc=False):
    """The message at `index` in `source`, with its history in the group."""

    position: int
    source: Envelope
    index: int
    size: int  # what it takes in memory
    key: bytes  # empty unless its topic is keyed
    attempt: int = 0  # how often it has been handed out
    failures: int = 0  # how many of those attempts count towards giving it up
    tried: tuple[int, ...] = ()  # the numbers of the members at which it has failed lately, the latest last
    holder: int = 0  # the number of the member that has it now
    deadline: float = 0.0


def jobs_of(source: Envelope, keys: Iterable[bytes] | None) -> list[Job]:
    sizes = [JOB_COST + size for size in _sizes(source.batch)]
    if headers := source.batch.headers:
        sizes = list(map(add, sizes, _sizes(headers)))
    return list(map(Job, source.positions, repeat(source), count(), sizes, keys or repeat(b"")))


def _sizes(batch: Batch) -> Iterator[int]:
    return map(sub, batch.bounds[1::2], batch.bounds[::2])


def runs_of(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """Yields the jobs in runs that can be sent as one: from one envelope, in its order, at one attempt."""
    run: list[Job] = []
    for job in jobs:
        if run:
            last = run[-1]
            if job.source is not last.source or job.attempt != last.attempt or job.index < last.index:
                yield run
                run = []
        run.append(job)
    if run:
        yield run


def indices_of(run: Iterable[Job]) -> "array[int]":
    return array("I", [job.index for job in run])


def compact(jobs: Iterable[Job]) -> None:
    """Copies jobs out of envelopes that are mostly done, so that a slow one keeps no others in memory."""
    by_source: defaultdict[Envelope, list[Job]] = defaultdict(list)
    for job in jobs:
        by_source[job.source].append(job)
    for source, rest in by_source.items():
        if 2 * len(rest) <= len(source):
            smaller = source.take(indices_of(rest)).compact()
            for index, job in enumerate(rest):
                job.source, job.index = smaller, index
