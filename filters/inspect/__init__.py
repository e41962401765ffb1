"""Tools for finding out why a query gave its verdict, and which fields there are to ask for."""

from .explanation import Explanation, FieldFinding, explain
from .survey import FieldSummary, Survey, near_name, tabulate

__all__ = ["Explanation", "FieldFinding", "FieldSummary", "Survey", "explain", "near_name", "tabulate"]
