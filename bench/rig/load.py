"""Puts load on a route: as much as it takes, or a steady rate."""

import os
import queue
import select
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ..data.workload import Workload
from ..measuring import BenchError, Measure, expect
from .wires import Route, Wire

STEADY_RATE = 10_000


def pump(publisher: Wire, block: bytes, receive: Callable[[], object], seconds: float, ahead: int) -> float:
    """Sends a block repeatedly, and returns blocks a second.

    `receive` waits for the outcome of one, and the publisher may be `ahead` blocks ahead of it.
    """
    room, sent = threading.Semaphore(ahead), queue.SimpleQueue[bool]()
    start, blocks = time.perf_counter(), 0

    def publish() -> None:
        try:
            room.acquire()
            while True:
                sent.put(True)
                publisher.sendall(block)
                if not room.acquire(timeout=60) or time.perf_counter() > start + seconds:
                    return
        finally:
            sent.put(False)

    with ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(publish)
        try:
            while sent.get():
                receive()
                blocks += 1
                room.release()
        finally:
            room.release()
        elapsed = time.perf_counter() - start
        publishing.result()
    return blocks / elapsed


def throughput(route: Route, messages: list[bytes], wanted: list[bytes], seconds: float) -> Measure:
    """Measures messages a second. Every subscriber must get the bytes of the wanted ones, and no more."""
    last = messages.index(wanted[-1]) + 1
    messages = messages[last:] + messages[:last]  # the last delivery then shows that all were dealt with
    once, size = route.published(messages, wanted), len(route.delivered(wanted))
    copies = max(1, 2_000_000 // max(len(once), size * len(route.subscribers) // 50))
    block = once * copies

    def receive() -> None:
        for subscriber in route.subscribers:
            subscriber.skip(size * copies)

    def measure() -> float:
        rate = pump(route.publisher, block, receive, seconds, ahead=8 if len(route.subscribers) == 1 else 2)
        route.check_drained()
        return rate * len(messages) * copies

    return measure


def filtering(route: Route, workload: Workload, seconds: float) -> Measure:
    return throughput(route, workload.messages, workload.wanted, seconds)


def round_trip(route: Route, message: bytes, seconds: float) -> Measure:
    """Measures the median time from write to read, when each message is sent once the last has arrived."""
    published, size = route.published([message], [message]), len(route.delivered([message]))
    (subscriber,) = route.subscribers

    def measure() -> float:
        times, end = list[float](), time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or not times:
            route.publisher.sendall(published)
            subscriber.skip(size)
            times.append(time.perf_counter() - start)
        route.check_drained()
        return statistics.median(times)

    return measure


def latency(route: Route, message: bytes, seconds: float) -> Measure:
    """Measures the median time from write to read, at the steady rate."""
    return lambda: statistics.median(latencies(route, message, STEADY_RATE, seconds))


def latencies(route: Route, message: bytes, rate: int, seconds: float) -> list[float]:
    """Returns each message's time from write to read. A late message delays no later one.

    Messages that have fallen due since the last write go out together.
    """
    published, delivered = route.published([message], [message]), route.delivered([message])
    (subscriber,), count = route.subscribers, round(rate * seconds)
    sent, arrived, received = list[float](), list[float](), bytearray()
    start = time.perf_counter()
    while len(arrived) < count:
        now = time.perf_counter()
        if (due := min(count, int((now - start) * rate) + 1) - len(sent)) > 0:
            sent += [now] * due
            route.publisher.sendall(published * due)
        if select.select([subscriber], [], [], 0)[0]:
            received += subscriber.take()
            arrived += [time.perf_counter()] * (len(received) // len(delivered) - len(arrived))
        elif now > start + seconds + 60:
            raise BenchError(f"only {len(arrived)} of {count} messages arrived")
        else:
            os.sched_yield()  # sleeping would add this process's waking to every figure
    expect("the bytes received", received, delivered * count)
    return [end - begin for begin, end in zip(sent, arrived, strict=True)]
