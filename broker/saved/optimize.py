"""Finds the saved queries that add nothing to a user's others. Findings are proved; some may be missed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from seshat.overlay.interest import Cover, Interest, never_matches

from ..common.scheduler import in_slices
from .runner import SavedQuery


class Redundancy(Struct):
    """A saved query that adds nothing, with the reason and the query that makes it needless."""

    user: str
    name: str
    finding: str  # never, repeats or covered
    by: str | None = None
    same_destination: bool | None = None


async def findings(by_user: Iterable[Sequence[SavedQuery]]) -> list[Redundancy]:
    found = [each async for each in in_slices(chain.from_iterable(map(_examine, by_user))) if each]
    return sorted(found, key=lambda finding: (finding.user, finding.name))


def _examine(queries: Sequence[SavedQuery]) -> Iterator[Redundancy | None]:
    """Yields a finding or None for each step of the work, so that the caller can pause between steps."""
    cover, distinct = Cover(), dict[Interest, SavedQuery]()
    for saved in queries:
        if never_matches(saved.interest.query):
            yield Redundancy(saved.definition.user, saved.definition.name, "never")
        elif saved.interest.changes:  # what it stores depends on earlier messages too
            yield None
        elif earlier := distinct.get(saved.interest):
            yield _redundant(saved, "repeats", earlier)
        else:
            distinct[saved.interest] = saved
            cover.add(saved.interest)
            yield None
    for interest, saved in distinct.items():
        wider = cover.covering(interest)
        yield _redundant(saved, "covered", distinct[wider]) if wider else None


def _redundant(saved: SavedQuery, finding: str, other: SavedQuery) -> Redundancy:
    this, that = saved.definition, other.definition
    return Redundancy(this.user, this.name, finding, that.name, {*this.destinations} == {*that.destinations})
