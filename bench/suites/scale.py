"""Speed, memory and the cost of a change, as the number of queries grows."""

import os
import random
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from lxml import etree

from seshat.filters import Engine

from ..data.prose import COMMON, posts
from ..data.quotes import alerts, near_misses, quotes
from ..data.workload import Query, Workload
from ..figures import KILOBYTES, MICROSECONDS, Row, Target
from ..measuring import Bench, Measure, Side, counted, expect, repeated, timed
from ..rig.engines import engine_with, lxml_loop, matching
from ..rig.processes import memory, peak_memory

REFERENCE = 1000  # queries


def run(bench: Bench) -> None:
    _text_queries(bench)
    _lxml_curve(bench)
    _queries(bench)


def _plotted(row: Row) -> float:
    """Returns a row's point on the plot. The manual's table repeats it only if it makes a comparison."""
    row.is_detail = row.other is None
    return row.figure.median


def _growing() -> Iterator[Query]:
    return chain(alerts(), near_misses())


def _queries(bench: Bench) -> None:
    messages, seconds, pid = quotes(), bench.seconds(0.2), os.getpid()
    expensive = [float(etree.fromstring(quote).findtext("CurrentPrice", "")) > 100 for quote in messages]
    small = engine_with(query.text for query in islice(_growing(), REFERENCE))
    reference = Side(f"{REFERENCE:,} queries", matching(small, messages, sum(expensive), seconds))
    engine, queries, before = Engine(), _growing(), memory(pid)
    curve = bench.findings.curves["seshat, quotes"] = {}
    for size in (10**power for power in range(bench.size(7, quick=4))):
        for query in islice(queries, size - len(engine)):
            engine.add(query.text)
        ours = matching(
            engine, messages, sum(expensive[:size]), seconds
        )  # the nth alert is about the nth quote
        name, beside = f"Quotes, {counted(size)}", reference if size > REFERENCE else None
        target = Target(least=0.5) if size == 100_000 else None
        row = bench.measure(name, ours, beside, target=target, peak=partial(peak_memory, pid))
        curve[size] = _plotted(row)
        if target:
            lxml = lxml_loop(bench, Workload(messages, alerts()[:1]), "lxml with one")
            bench.measure(name, ours, lxml, target=Target(least=4))
    bench.record(f"Memory for each of {size:,}", (memory(pid) - before) / size, KILOBYTES, Target(most=2000))
    for name, removing in (("Adding", False), ("Removing", True)):
        bench.measure(
            f"{name} one, at {size:,}",
            _change(bench, engine, removing),
            Side(f"at {REFERENCE:,}", _change(bench, small, removing)),
            unit=MICROSECONDS,
            target=Target(most=2),
        )


def _change(bench: Bench, engine: Engine, removing: bool) -> Measure:
    """Measures adding or removing a query. It does a hundred at a time, so that the engine keeps its size."""
    fresh, size, repeats = near_misses(start=2_000_000), len(engine), bench.size(20, quick=1)

    def step() -> float:
        texts, ids = [query.text for query in islice(fresh, 100)], list[int]()
        adding = timed(lambda: ids.extend(map(engine.add, texts)))
        removal = timed(lambda: list(map(engine.remove, ids)))
        expect("queries left", len(engine), size)
        return (removal if removing else adding) / len(texts)

    return lambda: sum(step() for _ in range(repeats)) / repeats


def _lxml_curve(bench: Bench) -> None:
    """Measures lxml as the queries grow. Like the engine, it finds every query that matches."""
    messages = quotes()[:20]
    curve = bench.findings.curves["lxml and XPath, quotes"] = {}

    def step(tests: list[etree.XPath], wanted: int) -> int:
        roots = map(etree.fromstring, messages)
        expect("lxml's matches", sum(1 for root in roots for holds in tests if holds(root)), wanted)
        return len(messages)

    for size in (10**power for power in range(bench.size(4, quick=2))):
        queries = list(islice(_growing(), size))
        wanted = sum(map(len, engine_with(query.text for query in queries).match_many(messages)))
        tests = [etree.XPath(query.xpath) for query in queries]
        rate = repeated(partial(step, tests, wanted), bench.seconds(0.1))
        curve[size] = _plotted(bench.measure(f"lxml on quotes, {counted(size)}", rate))


def _text_queries(bench: Bench) -> None:
    """Measures full-text queries.

    One matches, and each of the others has a common word and one that never occurs.
    """
    query = Query("body INCLUDES 'garlic AND question'", "contains(//body, 'garlic')")
    workload, chance = Workload(posts(matching=0.05), [query]), random.Random(5)

    def rate(size: int) -> Measure:
        misses = (f"body INCLUDES '{chance.choice(COMMON)} AND x{n}'" for n in range(1, size))
        engine = engine_with([query.text, *misses])
        return matching(engine, workload.messages, len(workload.wanted), bench.seconds(0.15))

    compared: dict[int, tuple[Side, Target]] = {
        100: (lxml_loop(bench, workload, "lxml, one substring"), Target(least=0.5)),
        10_000: (Side("10 queries", rate(10)), Target(least=0.7)),
    }
    curve = bench.findings.curves["seshat, full text of 2 KB"] = {}
    for size in (10**power for power in range(bench.size(5, quick=3))):
        beside, target = compared.get(size, (None, None))
        curve[size] = _plotted(
            bench.measure(f"Full text, {counted(size)}", rate(size), beside, target=target)
        )
