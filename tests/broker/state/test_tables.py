"""The compiled table against its plain twin."""

import math
import random
from array import array

import pytest

from seshat.broker.state import plain
from seshat.broker.state.rows import ChangeRows
from seshat.filters.batch import Batch

columns = pytest.importorskip("seshat.broker.state.compiled.columns")
compiled = pytest.importorskip("seshat.broker.state.compiled.table")


def listed(value):
    """Turns batches into lists, so that they can be compared."""
    if isinstance(value, Batch):
        return list(zip(value, value.headers or [b""] * len(value), strict=True))
    return [listed(each) for each in value] if isinstance(value, tuple) else value


def random_changes(chance, keys):
    rows = []
    for _ in range(chance.choice([1, 3, 200])):
        key, message = b'["%d"]' % chance.randrange(keys), chance.randbytes(chance.choice([1, 20, 21, 90]))
        headers = chance.choice([b"", b"", b'{"a":"b"}'])
        kinds = [(key, message, headers, b"")] * 6
        kinds += [
            (key, b"", b"", b"removed"),
            (key, message, headers, b"expired"),
            (b"", message, b"", b"keyless"),
        ]
        rows.append(chance.choice(kinds))
    keys, messages, headers, unkept = zip(*rows, strict=True)
    return ChangeRows(Batch.of(keys), Batch.of(messages, headers), Batch.of(unkept) if any(unkept) else None)


@pytest.mark.parametrize("seed", range(12))
def test_both_tables_give_the_same_answers(seed):
    chance, tables = random.Random(seed), (plain.PlainTable(), compiled.CompiledTable())
    keys, head, snapshots = chance.choice([3, 100, 2000]), 0, []

    def agreed(call, twins=tables):
        first, second = map(call, twins)
        assert listed(first) == listed(second)
        return second

    for now in range(120):
        group = [random_changes(chance, keys) for _ in range(chance.randint(1, 2))]
        drafts, limits = (
            [table.draft() for table in tables],
            (chance.choice([50, 10**6]), chance.choice([9000, 10**9])),
        )
        for rows in group:
            agreed(
                lambda draft, rows=rows, limits=limits: (
                    draft.change(rows, *limits),
                    draft.count,
                    draft.size,
                ),
                drafts,
            )
        for rows in group:
            expiries = array("d", [chance.choice([math.inf, now + chance.uniform(0, 9)]) for _ in rows.keys])
            for table in tables:
                table.apply(rows, head + 1, now + 0.5, expiries if now % 3 else None)
            head += len(rows.keys)
        if chance.random() < 0.3:
            snapshots = [*snapshots[chance.randrange(3) :], *[head][: chance.randrange(2)]]
            for table in tables:
                table.retain(min(snapshots, default=0), max(snapshots, default=0))
        as_of, size = chance.choice([*snapshots, head]), chance.choice([1, 5000, 10**6])
        read = chance.randint(0, as_of), as_of, as_of, size
        agreed(lambda table, read=read: (table.read(*read), len(table), table.size, table.retained_size))
        agreed(lambda table, now=now: (sorted(table.expired(now, 10**6)), len(table.expired(now, 1))))

    middle, copies = head // 2 + head // 3, (plain.PlainTable(), compiled.CompiledTable())
    for copy in copies:
        for after, last in ((middle, head), (0, middle), (0, head)):
            copy.restore(tables[0].read(after, last, head, 10**7)[0])
    agreed(
        lambda table: (table.read(0, head, head, 10**7), sorted(table.expired(125, 10**7))),
        (tables[0], copies[1]),
    )
    agreed(lambda table: (len(table), table.size), copies)


def test_both_make_the_same_keys():
    texts = [b"a", b"", b'say "hi"', b"back\\slash", "naïve\u2028".encode(), b"tab\t\0\x7f", b"x" * 300]
    parts = [Batch.of(a for a in texts for _ in texts), Batch.of(texts * len(texts))]
    for some in (parts[:1], parts):
        assert listed(columns.json_keys(some)) == listed(plain.json_keys(some))
    assert plain.json_keys(parts)[0][2] == b'["a","say \\"hi\\""]'
