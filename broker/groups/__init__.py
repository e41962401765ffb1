"""Groups: subscribers that share one subscription, so that each match goes to one of them."""

from .group import WorkGroup
from .groups import GroupRequest, Groups
from .sharing import MAX_PREFETCH, Member, MemberOptions
from .store import GroupQuery

__all__ = ["MAX_PREFETCH", "GroupQuery", "GroupRequest", "Groups", "Member", "MemberOptions", "WorkGroup"]
