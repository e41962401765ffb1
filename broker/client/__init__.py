"""The line protocol's client. `wire` and `resume_point` do no I/O; the rest runs on asyncio."""

from .blocking import BlockingClient, BlockingSubscription, BlockingView
from .client import Client
from .current import View
from .subscription import Subscription
from .wire import GapError, Message, Receipt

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
