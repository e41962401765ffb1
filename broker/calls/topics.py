"""The call that lists the topics, with their messages, rates and keys."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from seshat.filters.tree import ALWAYS

from ..access.grants import Grants
from ..root import Root
from ..routing.router import Router
from ..routing.topic_counts import MAX_TOPICS, OTHER_TOPICS, TopicTally
from .calls import Arguments, call


class WhichTopics(Arguments):
    """The arguments of `topics.list`."""

    order: Literal["name", "rate"] = "name"
    limit: Annotated[int, Meta(ge=1)] = 2 * MAX_TOPICS


@dataclass
class TopicCalls:
    """The call `topics.list`."""

    router: Router
    root: Root | None

    @call("topics.list", WhichTopics)
    async def list_topics(self, grants: Grants, which: WhichTopics) -> object:
        if not grants.admin:
            grants.require_subscribe("*")
        counts = self.router.topic_counts
        keys = {name: topic.keys for name, topic in self.root.state.report().items()} if self.root else {}
        tallies = dict.fromkeys(keys, TopicTally()) | counts
        names = sorted(name for name in tallies if grants.admin or grants.may_receive(name))
        if grants.admin and counts.others.messages:
            names.append(OTHER_TOPICS)
            tallies[OTHER_TOPICS] = counts.others
        if not grants.admin and grants.restrict != ALWAYS:  # the figures would tell of hidden messages
            items = [{"name": name, "messages": None, "rate": None, "keys": None} for name in names]
            return {"items": items[: which.limit], "total": len(names)}
        if which.order == "rate":
            names.sort(key=lambda name: (tallies[name].meter.rate, tallies[name].messages), reverse=True)
        shown = [_describe(name, tallies[name], keys.get(name)) for name in names[: which.limit]]
        return {"items": shown, "total": len(names)}


def _describe(name: str, tally: TopicTally, keys: int | None) -> object:
    return {"name": name, "messages": tally.messages, "rate": round(tally.meter.rate, 1), "keys": keys}
