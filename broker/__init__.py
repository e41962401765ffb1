"""The broker, its commands and its client. Names are imported on first use, so `filter` starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client import (
        BlockingClient,
        BlockingSubscription,
        BlockingView,
        Client,
        GapError,
        Message,
        Receipt,
        Subscription,
        View,
    )
    from .common.errors import BrokerError, ConfigError
    from .server import Broker

__all__ = [
    "BlockingClient",
    "BlockingSubscription",
    "BlockingView",
    "Broker",
    "BrokerError",
    "Client",
    "ConfigError",
    "GapError",
    "Message",
    "Receipt",
    "Subscription",
    "View",
]

_MODULES = dict.fromkeys(__all__, ".client") | {
    "Broker": ".server",
    "BrokerError": ".common.errors",
    "ConfigError": ".common.errors",
}

if not TYPE_CHECKING:  # or a checker would let any misspelt name pass

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
