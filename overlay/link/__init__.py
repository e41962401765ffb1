"""The link protocol: a child's end, a parent's end, and the frames between them."""

from .codec import LinkError
from .end import TICK, LinkEnd, Terms, Wire
from .failover import Failover
from .frames import VERSION
from .to_child import Branch, LinkToChild
from .to_parent import LinkToParent
from .uplink import Uplink

__all__ = [
    "TICK",
    "VERSION",
    "Branch",
    "Failover",
    "LinkEnd",
    "LinkError",
    "LinkToChild",
    "LinkToParent",
    "Terms",
    "Uplink",
    "Wire",
]
