"""The overlay on real sockets: dialling a parent, and serving children."""

from .children import ChildConnection, Children
from .parent import LINK_COMMAND, Dialler

__all__ = ["LINK_COMMAND", "ChildConnection", "Children", "Dialler"]
