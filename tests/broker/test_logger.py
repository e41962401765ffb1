import json
import subprocess
import sys

PROGRAM = """
import logging, warnings
from seshat.broker.common.logger import start_logging
start_logging()
logging.getLogger("asyncio").info("chatter")
logging.getLogger("asyncio").error("two\\n%s", "lines", exc_info=ValueError("why"))
warnings.warn("old")
"""


def test_what_libraries_log_is_json_too():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    error, warning = map(json.loads, done.stderr.splitlines())
    assert (error["level"], error["logger"], error["event"]) == ("error", "asyncio", "two\nlines")
    assert "ValueError: why" in error["exception"] and "UserWarning: old" in warning["event"]
