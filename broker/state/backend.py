"""Chooses between the compiled table and its plain twin."""

from contextlib import suppress
from typing import TYPE_CHECKING

from seshat.filters.scan import SCANNER

from .plain import PlainDraft as TableDraft
from .plain import PlainTable as Table
from .plain import json_keys

__all__ = ["Table", "TableDraft", "json_keys"]

if SCANNER == "compiled" and not TYPE_CHECKING:  # the twin serves as its type
    with suppress(ImportError):
        from .compiled.columns import json_keys
        from .compiled.table import CompiledTable as Table
