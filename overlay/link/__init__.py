"""The link protocol: a child's end, a parent's end, and the frames between them."""

from .end import TICK, LinkEnd, LinkSettings, Wire
from .failover import Failover
from .frames import ENVELOPES, STATE, VERSION, LinkError
from .to_child import LinkToChild
from .to_parent import MAX_REGISTERED_AT_ONCE, LinkToParent, Uplink

__all__ = [
    "ENVELOPES",
    "MAX_REGISTERED_AT_ONCE",
    "STATE",
    "TICK",
    "VERSION",
    "Failover",
    "LinkEnd",
    "LinkError",
    "LinkSettings",
    "LinkToChild",
    "LinkToParent",
    "Uplink",
    "Wire",
]
