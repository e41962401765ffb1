"""The line protocol's client. `wire` and `resume_point` do no I/O; the rest runs on asyncio."""

from .blocking import BlockingClient, BlockingSubscription
from .client import Client
from .subscription import Subscription
from .wire import GapError, Message, Receipt

__all__ = [
    "BlockingClient",
    "BlockingSubscription",
    "Client",
    "GapError",
    "Message",
    "Receipt",
    "Subscription",
]
