"""Outside programs, and this project's own command."""

import os
import shutil
import subprocess

import pytest


def require(program):
    """Returns the path of an outside program. Skips the test where it is absent."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
    return path or pytest.skip(f"{program} is not installed")


def cli(*args, stdin=b"", env=None, cwd=None):
    """Runs `seshat-broker` to its end. No input may cause a traceback."""
    done = subprocess.run(
        ["seshat-broker", *map(str, args)],
        input=stdin,
        capture_output=True,
        timeout=60,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert b"Traceback" not in done.stderr, done.stderr.decode(errors="replace")
    return done
