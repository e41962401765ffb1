"""Many queries at once: select the candidates, then verify them.

`Index.add` works out what a query cannot match without (`keys`), turns that into routes
(`filing`), and hands query and routes to a matcher: the `compiled` one, or else the `plain` one in Python.
"""

from .index import FilingPlan, Index
from .meter import MatchMeter, OverBudgetError

__all__ = ["FilingPlan", "Index", "MatchMeter", "OverBudgetError"]
