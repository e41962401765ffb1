"""The calls for groups."""

from dataclasses import dataclass

from ..access.grants import Grants
from ..groups import Groups, WorkGroup
from .calls import call
from .owned import Listing, Owned, page_of


@dataclass
class GroupCalls:
    """The calls `groups.list` and `groups.remove`."""

    groups: Groups

    @call("groups.list", Listing)
    async def list_groups(self, grants: Grants, listing: Listing) -> object:
        owned = {(group.grants.user, group.name): group for group in self.groups}
        groups, following = page_of(owned, grants, listing)
        return {"items": [_describe(group) for group in groups], "next": following}

    @call("groups.remove", Owned)
    async def remove_group(self, grants: Grants, which: Owned) -> object:
        await self.groups.remove(grants, which.owner(grants), which.name)
        return {}


def _describe(group: WorkGroup) -> object:
    query, state = group.query, group.state
    return {
        "name": group.name,
        "user": group.grants.user,
        "query": query.text,
        "sql": query.sql,
        "topic": query.topics,
        "select": query.select or None,
        "members": len(group.clients),
        "waiting": group.waiting,
        "unacknowledged": group.unacknowledged,
        "dead": state.dead,
        "gaps": state.gaps,
        "last_gap": state.last_gap and {"from": state.last_gap[0], "to": state.last_gap[1]},
    }
