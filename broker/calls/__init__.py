"""Management calls. `CALL`, `/api/` and the commands reach the same ones. A new one is a row in CALLS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import msgspec

from ..access.grants import Grants
from ..common.errors import BrokerError
from . import durable, inspection, saved, status
from .arguments import Arguments, Listing, Owned

if TYPE_CHECKING:
    from ..node import Node

UNDER_WAY = 32 << 20  # of one user's arguments: a call goes on after its caller has left
CALL_COST = 16 << 10  # the objects around them

Handler = Callable[["Node", Grants, Any], Awaitable[object]]

CALLS: dict[str, tuple[Handler, type[Arguments]]] = {
    "stats": (status.stats, Arguments),
    "tree": (status.tree, Arguments),
    "whoami": (status.whoami, Arguments),
    "fields": (inspection.fields, Arguments),
    "check": (inspection.check, inspection.QueryArguments),
    "explain": (inspection.explain_message, inspection.ExplainArguments),
    "durable.list": (durable.list_names, Listing),
    "durable.remove": (durable.remove_name, Owned),
    "queries.add": (saved.add_query, saved.NewQuery),
    "queries.remove": (saved.remove_query, Owned),
    "queries.list": (saved.list_queries, Listing),
    "queries.optimize": (saved.optimize_queries, saved.Whose),
    "matches.list": (saved.list_matches, saved.WhichMatches),
    "destinations.list": (saved.list_destinations, Arguments),
}


class Calls:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._under_way: Counter[Grants] = Counter()

    async def make(self, grants: Grants, name: str, json: str) -> object:
        """Gives what msgspec can write as JSON."""
        grants.require_user()
        if name not in CALLS:
            raise BrokerError("not-found", f"there is no call named {name}; there are {', '.join(CALLS)}")
        if self._under_way[grants] >= UNDER_WAY:
            raise BrokerError("too-many", f"this user has {UNDER_WAY >> 20} MiB of calls under way")
        handler, kind = CALLS[name]
        try:
            arguments = msgspec.json.decode(json, type=kind)
        except (ValueError, RecursionError) as error:
            raise BrokerError("syntax", f"the arguments of {name}: {error}") from None
        self._under_way[grants] += (cost := len(json) + CALL_COST)
        try:
            return await handler(self._node, grants, arguments)
        finally:
            self._under_way[grants] -= cost
