"""Outside programs, and this project's own command."""

import contextlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from seshat.filters.scan import NOT_COMPILED, SCANNER

from .forking import launch


def require(program):
    """Returns the path of an outside program. Skips the test where it is absent."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
    return path or pytest.skip(f"{program} is not installed")


def without_the_usual_warning(errors):
    """Drops the line that `filter` always prints where the tests themselves run without compiled modules."""
    warning = f"seshat-broker: warning: {NOT_COMPILED}\n".encode()
    return errors if SCANNER == "compiled" else errors.replace(warning, b"", 1)


def _pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def _feed(pipe, data):
    with contextlib.suppress(BrokenPipeError), pipe:
        pipe.write(data)


def cli(*args, stdin=b"", env=None, cwd=None):
    """Runs `seshat-broker` to its end. No input may cause a traceback.

    The outputs are text if `stdin` is, and bytes otherwise.
    """
    command, is_text = ["seshat-broker", *map(str, args)], isinstance(stdin, str)
    (its_input, feeding), (output, its_output), (errors, its_errors) = _pipe(), _pipe(), _pipe()
    with its_input, its_output, its_errors:
        process = launch(command, its_input, its_output, its_errors, {**os.environ, **(env or {})}, cwd)
    with output, errors, ThreadPoolExecutor(3) as threads:
        threads.submit(_feed, feeding, stdin.encode() if is_text else stdin)
        readers = [threads.submit(pipe.read) for pipe in (output, errors)]
        try:
            status = process.wait(60)
        finally:
            process.kill()
    stdout, stderr = (reader.result() for reader in readers)
    assert b"Traceback" not in stderr, stderr.decode(errors="replace")
    stderr = stderr if env else without_the_usual_warning(stderr)
    outputs = (stdout.decode(), stderr.decode()) if is_text else (stdout, stderr)
    return subprocess.CompletedProcess(command, status, *outputs)
