"""The line protocol's client. `wire`, `reader` and `resume_point` do no I/O; the rest runs on asyncio."""

from .blocking import BlockingClient, BlockingSubscription
from .client import Client
from .results import GapError, Message, Receipt
from .subscription import Subscription

__all__ = [
    "BlockingClient",
    "BlockingSubscription",
    "Client",
    "GapError",
    "Message",
    "Receipt",
    "Subscription",
]
