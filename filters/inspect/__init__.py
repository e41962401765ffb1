"""No silent mismatch: why a query gave its verdict, and what there is to ask for."""

from .explanation import Explanation, FieldFinding, explain
from .survey import FieldSummary, Survey, near_name, tabulate

__all__ = ["Explanation", "FieldFinding", "FieldSummary", "Survey", "explain", "near_name", "tabulate"]
