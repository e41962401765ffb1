"""The one way in. Protocols and sources turn their input into batches, and hand them to a `Publisher`."""

from .publisher import Intake, Publisher
from .reading import InputReader

__all__ = ["InputReader", "Intake", "Publisher"]
