"""What a client can do, whatever its protocol. A protocol translates its frames to calls on a session."""

from .requests import QueryParser, SubscribeRequest
from .session import Session
from .sessions import Sessions

__all__ = ["QueryParser", "Session", "Sessions", "SubscribeRequest"]
