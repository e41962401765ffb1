"""From input as it comes, in any format, encoding or compression, to batches of messages."""

from .decoder import Decoder
from .events import Event, InputError, Notice
from .options import InputOptions

__all__ = ["Decoder", "Event", "InputError", "InputOptions", "Notice"]
