"""Checks that the compiled code selects the fields that the plain code does."""

import json
from functools import cache
from unittest.mock import patch

from seshat.filters.index import index
from seshat.filters.selection import Selection


def as_written(line):
    """Parses a line so that numbers keep their spelling, and repeated keys are kept."""
    return json.loads(line, parse_float=str.encode, parse_int=str.encode, object_pairs_hook=tuple)


@cache
def _both(fields):
    with patch.object(index, "SCANNER", "lxml"):
        plain = Selection(fields)
    return Selection(fields), plain


def assert_both_select_alike(fields, batch):
    for compiled, plain in zip(*(each.apply(batch) for each in _both(fields)), strict=True):
        assert b"\n" not in compiled and b"\r" not in compiled
        assert compiled == plain or as_written(compiled) == as_written(plain)
