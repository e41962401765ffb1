"""Divides a run of messages among threads, if there is enough work in it to pay for starting them."""

from collections.abc import Callable
from itertools import pairwise
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

PROBE = 32  # one part in so many is done first, to learn what the rest will cost
LEAST_SHARE = 0.0003  # seconds; less is done sooner than a thread is started


def in_threads(work: Callable[[int, int], T], count: int, threads: int) -> list[T]:
    """The results of `work(start, stop)` for consecutive parts of so many messages, in order."""
    if threads == 1 or count < 3:
        return [work(0, count)]
    done, started = max(1, count // PROBE), perf_counter()
    probed, left = work(0, done), count - done
    shares = min(threads, left, int((perf_counter() - started) / done * left / LEAST_SHARE))
    if shares < 2:
        return [probed, work(done, count)]
    from concurrent.futures import ThreadPoolExecutor

    first, *others = pairwise(done + left * share // shares for share in range(shares + 1))
    with ThreadPoolExecutor(shares - 1, "seshat-index") as pool:
        later = [pool.submit(work, *bounds) for bounds in others]
        return [probed, work(*first), *(future.result() for future in later)]
