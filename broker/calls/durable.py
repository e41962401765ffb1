"""The calls for durable subscriptions."""

from dataclasses import dataclass

from ..access.grants import Grants
from ..durable import DurableName, Durables
from .calls import call
from .owned import Listing, Owned, page_of


@dataclass
class DurableCalls:
    """The calls `durable.list` and `durable.remove`."""

    durables: Durables

    @call("durable.list", Listing)
    async def list_names(self, grants: Grants, listing: Listing) -> object:
        owned = {(name.record.user, name.record.name): name for name in self.durables}
        names, following = page_of(owned, grants, listing)
        return {"items": [_describe(name) for name in names], "next": following}

    @call("durable.remove", Owned)
    async def remove_name(self, grants: Grants, which: Owned) -> object:
        await self.durables.remove(grants, which.owner(grants), which.name)
        return {}


def _describe(name: DurableName) -> object:
    record = name.record
    return {
        "name": record.name,
        "user": record.user,
        "query": record.query,
        "sql": bool(record.sql),
        "topic": record.topics,
        "position": record.position and record.position - 1,
        "connected": name.holder is not None,
    }
