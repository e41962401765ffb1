"""Management calls. `CALL`, `/api/` and the commands all reach the same ones."""

from .calls import Calls
from .groups import GroupCalls
from .inspection import InspectionCalls
from .monitor import Monitor
from .saved import SavedQueryCalls
from .stored import DurableCalls

__all__ = ["Calls", "DurableCalls", "GroupCalls", "InspectionCalls", "Monitor", "SavedQueryCalls"]
