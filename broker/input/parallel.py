"""Work on every batch of a file, in several threads, with the results in order.

Framing is sequential, but a message's start can be guessed. Each thread reads a block of its own, frames
it from such a guess and does the work. The framer then reads only the bytes between two guesses, which
proves each of them right or wrong. That saves even a single thread from copying the blocks together.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import FileIO
from typing import TypeVar

from seshat.filters.batch import Batch
from seshat.filters.framing import Framer, Guess, Rejected

from ..common.heap import reuse_blocks_up_to
from .decoder import Decoder
from .events import Event, Notice
from .streams import is_regular, read_stream
from .workers import in_order

T = TypeVar("T")
Work = Callable[[Batch], T]

BLOCK = 2 << 20


def map_batches(
    file: FileIO, decoder: Decoder, work: Work[T], threads: int
) -> Iterator[T | Rejected | Notice]:
    """`work` must have no effect but its result, which is dropped after a wrong guess."""
    if is_regular(file) and hasattr(os, "pread"):
        yield from _worked(decoder.feed(file.read(BLOCK // 16)), work)
        if decoder.framer:
            yield from _map_blocks(file, decoder, decoder.framer, work, threads)

    def job(event: Event) -> T | Rejected | Notice:
        return work(event) if isinstance(event, Batch) else event

    yield from in_order(
        (partial(job, event) if event else None for event in read_stream(file, decoder)), threads
    )


def _map_blocks(
    file: FileIO, decoder: Decoder, framer: Framer, work: Work[T], threads: int
) -> Iterator[T | Rejected | Notice]:
    def job(offset: int) -> tuple[bytes, tuple[Guess, T] | None]:
        block = os.pread(file.fileno(), BLOCK, offset)
        guess = framer.guess(block)
        return block, (guess, work(guess.batch)) if guess else None

    reuse_blocks_up_to(8 * BLOCK)
    offsets = range(file.tell(), os.fstat(file.fileno()).st_size, BLOCK)
    left = b""  # of the block before, after its guess
    for block, ahead in in_order((partial(job, offset) for offset in offsets), threads):
        file.seek(len(block), os.SEEK_CUR)
        done = 0
        if ahead:
            guess, result = ahead
            yield from _worked(decoder.feed(left + block[: guess.start]), work)
            left, done = b"", guess.start
            if framer.adopt(guess):
                yield result
                done = guess.end
        yield from _worked(decoder.feed(left), work) if left else ()
        left = block[done:]
        if len(block) < BLOCK:  # the end, even if a later block was read after the file had grown
            break
    yield from _worked(decoder.feed(left), work)


def _worked(events: Iterable[Event], work: Work[T]) -> Iterator[T | Rejected | Notice]:
    return (work(event) if isinstance(event, Batch) else event for event in events if event)
