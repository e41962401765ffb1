"""The root's log: it gives out the positions, and keeps messages for those who are behind."""

from ..common.errors import ConfigError
from ..common.logger import Throttle
from ..config import Config
from ..storage import DataDir, StorageError
from .interface import Log, OvertakenError
from .memory import MemoryLog, cost_of
from .sqlite.store import SqliteStore
from .stored import Store, StoredLog

__all__ = ["Log", "MemoryLog", "OvertakenError", "StorageError", "cost_of", "log_for"]

RETAIN_IN_MEMORY = 256 << 20
RETAIN_STORED = 10 << 30


def log_for(config: Config, data_dir: DataDir | None, throttle: Throttle) -> Log:
    """Returns the kind of log that the settings ask for."""
    retain = config.retain or RETAIN_STORED
    if config.log:
        store = _jetstream(config, retain)
    elif data_dir:
        store = SqliteStore(data_dir)
    else:
        return MemoryLog(config.retain or RETAIN_IN_MEMORY, config.retain_for)
    return StoredLog(store, retain, config.retain_for, throttle)


def _jetstream(config: Config, retain: int) -> Store:
    try:
        from .jetstream.store import JetStreamStore
    except ModuleNotFoundError:
        raise ConfigError("log: JetStream needs an extra: pip install 'seshat-broker[jetstream]'") from None
    return JetStreamStore(config, retain)
