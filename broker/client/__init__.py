"""The line protocol's client. `wire`, `replies` and `resume_point` do no I/O; the rest runs on asyncio."""

from .blocking import BlockingClient, BlockingSubscription, BlockingView
from .client import Client
from .current import View
from .messages import GapError, Message, Receipt
from .subscription import Subscription

__all__ = [
    "BlockingClient",
    "BlockingSubscription",
    "BlockingView",
    "Client",
    "GapError",
    "Message",
    "Receipt",
    "Subscription",
    "View",
]
