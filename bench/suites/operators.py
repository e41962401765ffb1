"""Every registered operator, with 10, 1,000 and 100,000 queries of which only the first ten ever match."""

import gc
import statistics
import time

from seshat.filters.operators import OPERATORS

from ..data.operators import FAMILIES, Family
from ..figures import MICROSECONDS, Target
from ..measuring import ROUNDS, Bench, Measure, Side, expect
from ..rig.engines import engine_with

UNUSED = 100_000  # no query has this number, or a higher one
# Ten times would still be far from growing in step with a hundred times as many queries.
TARGET = Target(most=10)


def run(bench: Bench) -> None:
    expect("operators without queries here", OPERATORS.keys() - {each.operator for each in FAMILIES}, set())
    few, many, most = bench.size((10, 1000, UNUSED), quick=(10, 20, 100))
    for family in FAMILIES:
        smallest, middle, largest = (_cost(bench, family, count) for count in (few, many, most))
        beside = Side(f"{many:,} queries", middle)
        row = bench.measure(f"{family.name}, {most:,}", largest, beside, unit=MICROSECONDS, target=TARGET)
        row.remark = (
            f"{few} queries: {MICROSECONDS.show(statistics.median(smallest() for _ in range(ROUNDS)))}"
        )


def _cost(bench: Bench, family: Family, count: int) -> Measure:
    """Measures the processor time for a message. One in ten matches."""
    numbers = [n // 10 % 10 if n % 10 == 0 else UNUSED + n for n in range(bench.size(2000, quick=100))]
    messages = [f"<m>{family.fields(n)}</m>".encode() for n in numbers]
    engine = engine_with(map(family.query, range(count)), sql=family.sql)
    found = engine.match_many(messages)
    expect(f"{family.name}: matches", [bool(ids) for ids in found], [n < UNUSED for n in numbers])
    wanted = sum(map(len, found))
    gc.collect()  # else the first collection after adding the queries falls into a round

    def measure() -> float:
        start, repeats = time.process_time(), bench.size(5, quick=1)
        for _ in range(repeats):
            expect(f"{family.name}: matches", sum(map(len, engine.match_many(messages))), wanted)
        return (time.process_time() - start) / repeats / len(messages)

    return measure
