"""A broker's settings: what they are, and how they are read from a file, variables and flags."""

from .loading import load, make_config
from .settings import Config, DestinationSettings, Limits, SourceSettings, Tls, Topic, User
from .urls import StreamUrl, Url
from .values import DEFAULT_PORT, Address, Duration, Size, flattened

__all__ = [
    "DEFAULT_PORT",
    "Address",
    "Config",
    "DestinationSettings",
    "Duration",
    "Limits",
    "Size",
    "SourceSettings",
    "StreamUrl",
    "Tls",
    "Topic",
    "Url",
    "User",
    "flattened",
    "load",
    "make_config",
]
