"""Current state at the root: the latest message of each key, on the topics that have a key.

`rules` reads keys and expiries from messages, and `table` keeps one topic's messages. A `draft` prepares an
append, and `current` applies what the log has committed. `copies` is how state outlives the log's eviction,
and `snapshots` serves it to subscribers.
"""

from .current import CurrentState
from .draft import StateDraft
from .rules import parse_field
from .snapshots import Snapshots

__all__ = ["CurrentState", "Snapshots", "StateDraft", "parse_field"]
