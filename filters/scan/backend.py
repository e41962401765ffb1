"""Chooses between the compiled modules and their plain twins."""

import os
from typing import TYPE_CHECKING

__all__ = [
    "SCANNER",
    "Names",
    "count_lines",
    "is_plainly_well_formed",
    "join_lines",
    "line_bounds",
    "other_indices",
    "take_bounds",
    "total_size",
]

SCANNER = "lxml" if os.environ.get("SESHAT_SCANNER") == "lxml" else "compiled"

if SCANNER == "compiled" and not TYPE_CHECKING:  # the twins serve as their types
    try:
        from .batch_scan import is_plainly_well_formed
        from .bounds import count_lines, join_lines, line_bounds, other_indices, take_bounds, total_size
        from .names import Names
    except ImportError:
        SCANNER = "lxml"

if SCANNER == "lxml" or TYPE_CHECKING:
    from .plain import (
        Names,
        count_lines,
        is_plainly_well_formed,
        join_lines,
        line_bounds,
        other_indices,
        take_bounds,
        total_size,
    )
