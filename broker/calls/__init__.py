"""Management calls. `CALL`, `/api/` and the commands all reach the same ones."""

from .calls import Calls
from .clients import ClientCalls
from .durable import DurableCalls
from .groups import GroupCalls
from .inspection import InspectionCalls
from .monitor import Monitor
from .saved import SavedQueryCalls
from .topics import TopicCalls

__all__ = [
    "Calls",
    "ClientCalls",
    "DurableCalls",
    "GroupCalls",
    "InspectionCalls",
    "Monitor",
    "SavedQueryCalls",
    "TopicCalls",
]
