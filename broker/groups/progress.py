"""How far a group has got. These structs are a stored format: add fields only at the end, with a default."""

from msgspec import Struct


class Unfinished(Struct, array_like=True, gc=False):
    """A match before the frontier that is not done."""

    position: int
    attempt: int
    failures: int


class Parked(Struct, array_like=True, gc=False):
    """The matches of one key that were left in the log: all from `position` up to the frontier."""

    position: int
    count: int  # for listings only, as it is too high once the log has evicted some


class GroupProgress(Struct, array_like=True):
    """Every match before `frontier` is done, unless it is unfinished or parked.

    A frontier of 0 stands for the earliest position that the log has.
    """

    frontier: int = 0
    first: int = 0  # the position of the group's first match, once it has had one
    unfinished: list[Unfinished] = []
    parked: dict[bytes, Parked] = {}


class GroupState(Struct, array_like=True):
    """All that changes as a group works."""

    progress: GroupProgress
    log: str | None = None  # the log that the positions belong to; None until the group has started
    start_position: int | None = None  # the requested start, until it has started; 0 for the earliest
    start_time: float | None = None
    last_member_frontier: int = 0  # the frontier when it last had a member. A new query starts there
    dead: int = 0
    gaps: int = 0
    last_gap: tuple[int, int] | None = None
    gap_unread: bool = False  # no ACK has come since, so each new member is warned
