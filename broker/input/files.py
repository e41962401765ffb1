"""Reads a file or a pipe through a decoder, with blocking reads, in one thread or in several.

Framing is sequential, but a message's start can be guessed. So each thread reads a block of its own, frames
it from such a guess and does the work. The framer then reads only the bytes between two guesses, which
proves each of them right or wrong. Blocks overlap a little, so that there usually are no such bytes. This
saves even a single thread from copying the blocks together.
"""

import os
import select
import stat
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import FileIO
from itertools import chain
from typing import TypeVar

from seshat.filters.batch import Batch
from seshat.filters.framing import Framer, Guess, Rejected

from ..common.allocator import reuse_blocks_up_to
from .decoder import Decoder
from .formats.base import Event, InputError, Notice

T = TypeVar("T")
Work = Callable[[Batch], T]

READ_SIZE = 1 << 20
BLOCK = 2 << 20  # what one thread frames at a time
OVERLAP = 16 << 10  # how much of the next block it reads too, for the end of its last message
JOBS_PER_THREAD = 2  # so that a thread has its next job; more would only cost fresh memory
REUSED_SIZE = 24 << 20  # the allocator then keeps twice as much, which covers the blocks in use


def is_regular(file: FileIO) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def read_stream(file: FileIO, decoder: Decoder) -> Iterator[Event]:
    """Yield each message as soon as it is whole, and an empty batch before each wait for more."""
    reuse_blocks_up_to(REUSED_SIZE)
    live = not is_regular(file) and os.name == "posix"
    if live:
        _widen(file)
    waited = 0.0  # only time without input counts, so a slow reader changes nothing
    while True:
        timeout = decoder.timeout
        if timeout is None:
            waited = 0.0
        if live and not _ready(file, 0):
            yield Batch.of(())
            began = time.monotonic()
            if not _ready(file, None if timeout is None else max(timeout - waited, 0)):
                waited = 0.0
                yield from decoder.expire()
                continue
            waited += 0 if timeout is None else time.monotonic() - began
        if not (data := os.read(file.fileno(), READ_SIZE)):
            yield from decoder.finish()
            return
        yield from decoder.feed(data)


def _widen(pipe: FileIO) -> None:
    """Enlarge a pipe, whose default of 64 KiB would make for small batches."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, READ_SIZE)


def _ready(file: FileIO, timeout: float | None) -> bool:
    return bool(select.select([file], [], [], timeout)[0])


def map_batches(
    file: FileIO, decoder: Decoder, work: Work[T], threads: int
) -> Iterator[T | Rejected | Notice]:
    """Apply `work` to every batch, in order. It must have no side effect, as a wrong guess is discarded."""
    reuse_blocks_up_to(REUSED_SIZE)
    if is_regular(file) and hasattr(os, "pread"):
        yield from _apply_to_all(work, decoder.feed(file.read(BLOCK // 16)))
        if decoder.framer:
            yield from _map_blocks(file, decoder, decoder.framer, work, threads)
    jobs = (partial(_apply, work, event) if event else None for event in read_stream(file, decoder))
    yield from _in_order(jobs, threads)


def _map_blocks(
    file: FileIO, decoder: Decoder, framer: Framer, work: Work[T], threads: int
) -> Iterator[T | Rejected | Notice]:
    def job(offset: int) -> tuple[bytes, tuple[Guess, T] | None]:
        block = os.pread(file.fileno(), BLOCK + OVERLAP, offset)
        guess = framer.guess(block, BLOCK)
        return block, (guess, work(guess.batch)) if guess else None

    def feed(data: bytes) -> Iterable[T | Rejected | Notice]:
        return _apply_to_all(work, decoder.feed(data)) if data else ()

    offsets = range(file.tell(), os.fstat(file.fileno()).st_size, BLOCK)
    results = _in_order((partial(job, offset) for offset in offsets), threads)
    left, done = b"", 0  # what the block before has left over, or else how much of this one it has taken
    for offset, (block, ahead) in zip(offsets, results, strict=True):
        if ahead and ahead[0].start >= done:
            guess, result = ahead
            yield from feed(left + block[done : guess.start])
            done = guess.start
            if framer.adopt(guess):
                yield result
                done = guess.end
        else:
            yield from feed(left)
        file.seek(offset + max(done, min(len(block), BLOCK)))
        left, done = block[done:BLOCK], max(done - BLOCK, 0)
        if len(block) < BLOCK:  # the end, even if a later block was read after the file had grown
            break
    yield from feed(left)


def _apply(work: Work[T], event: Event) -> T | Rejected | Notice:
    return work(event) if isinstance(event, Batch) else event


def _apply_to_all(work: Work[T], events: Iterable[Event]) -> Iterator[T | Rejected | Notice]:
    return (_apply(work, event) for event in events if event)


def _in_order(jobs: Iterable[Callable[[], T] | None], threads: int) -> Iterator[T]:
    """Run jobs a little ahead, and yield their results in order. None asks for all results so far."""
    jobs = iter(jobs)
    if threads == 1 or not (first := next(filter(None, jobs), None)):
        yield from (job() for job in jobs if job)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # a short run does not wait for this import

    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads, "seshat-input") as pool:
        try:
            for job in chain([first], jobs):
                if job:
                    running.append(pool.submit(job))
                while len(running) > (JOBS_PER_THREAD * threads if job else 0):
                    yield running.popleft().result()
        except (InputError, OSError):  # what came before the damage is kept
            yield from (future.result() for future in running)
            raise
        yield from (future.result() for future in running)
