"""Reads a process's memory and CPU time from Linux, and names this product's command."""

import os
import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

from ..measuring import BenchError

COMMAND = str(Path(sys.executable).with_name("seshat-broker"))

# The user's own settings could make a broker of the benchmark join a real tree.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name == "SESHAT_SCANNER" or not name.startswith("SESHAT_")
}


def memory(pid: int) -> int:
    return _status(pid, "VmRSS")


def peak_memory(pid: int) -> int:
    return _status(pid, "VmHWM")


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid(3) gives, which Python lacks


def allow_many_sockets() -> int:
    """Raises the limit on descriptors for this process and those that it starts, and returns it."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most


def until(holds: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.005)


def _status(pid: int, key: str) -> int:
    """Returns a size in bytes from the process's status, or 0 once it has ended."""
    found = re.search(rf"{key}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0
