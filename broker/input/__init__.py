"""Turns input in any format, encoding or compression into batches of messages."""

from .decoder import Decoder
from .formats.base import Event, InputError, Notice
from .options import InputOptions

__all__ = ["Decoder", "Event", "InputError", "InputOptions", "Notice"]
