"""Management calls. `CALL`, `/api/` and the commands all reach the same ones."""

from .calls import Calls
from .inspection import InspectionCalls
from .monitor import Monitor
from .saved import SavedQueryCalls
from .stored import DurableCalls

__all__ = ["Calls", "DurableCalls", "InspectionCalls", "Monitor", "SavedQueryCalls"]
