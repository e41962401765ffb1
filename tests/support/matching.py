"""Checks that an index agrees with the evaluator."""

from functools import lru_cache

from seshat.filters.batch import Batch
from seshat.filters.evaluator import Evaluation
from seshat.filters.index import Index
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse


def index_of(*texts, **options):
    index = Index(**options)
    for text in texts:
        index.add(parse(text))
    return index


def selected(index, messages):
    return {handle: list(indices) for handle, indices in index.select(Batch.of(messages)).items()}


@lru_cache(maxsize=1024)  # each backend asks the same
def _true_of(message, queries, day_first):
    evaluation = Evaluation(parse_message(message), day_first)
    return set(filter(evaluation.verdict, queries))


def assert_agreement(index, queries, messages):
    """Checks an index against the evaluator. `queries` has all those in the index, by handle."""
    ids = list(range(max(queries, default=0) + 1))
    by_handle = selected(index, messages)
    matched = index.match(messages, ids)
    for at, message in enumerate(messages):
        true = _true_of(message, frozenset(queries.values()), index.day_first)
        wanted = {handle for handle, query in queries.items() if query in true}
        assert [queries[handle] for handle in wanted.symmetric_difference(matched[at])] == [], message
        assert (
            matched[at] == sorted(wanted) == sorted(handle for handle in by_handle if at in by_handle[handle])
        )
    assert list(index.select_any(Batch.of(messages))) == [at for at, handles in enumerate(matched) if handles]


def assert_same_answers(texts, messages, sql=False, day_first=False):
    """Checks the index on each query and on its negation, which tells false from unknown."""
    index = Index(day_first)
    trees = [parse(each, sql=sql, day_first=day_first) for text in texts for each in (text, f"NOT ({text})")]
    assert_agreement(index, {index.add(tree): tree for tree in trees}, [each.encode() for each in messages])
