"""Evaluates a query on one message, or on the values of one field."""

from xml.sax.saxutils import escape

import pytest

from seshat.filters.errors import QueryError
from seshat.filters.evaluator import evaluate
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse


def verdict(query, message, sql=False, day_first=False):
    """Evaluates a query on a message, to True, False, or None for unknown."""
    return evaluate(parse(query, sql=sql, day_first=day_first), parse_message(message.encode()), day_first)


def holding(*values, **others):
    """Returns a message with a `v` for each value, and an element for each keyword."""
    fields = [*(("v", value) for value in values), *others.items()]
    return "<m>" + "".join(f"<{name}>{escape(value)}</{name}>" for name, value in fields) + "</m>"


def refusal(query, **options):
    with pytest.raises(QueryError) as caught:
        parse(query, **options)
    return caught.value
