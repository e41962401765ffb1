"""Starts `seshat-broker` as a fork of a process that has done the imports, which are most of a start.

The fork is a process like any other: it runs the command's own `main`, takes signals, and ends as usual.
Run as a program, this file is the process that is forked.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

SERVE_MODULES = ("cli.main", "cli.commands.serve", "protocols.http.listener")
OTHER_MODULES = ("cli.main", "cli.commands.filter", "cli.commands.publish")
READ_AT_START = ("PATH", "PYTHON", "LANG", "LC_", "TZ", "SESHAT_SCANNER")  # the starts of variables' names

_first_env = dict(os.environ)


def launch(command, stdin, stdout, stderr, env, cwd=None):
    """Starts the command on three open files.

    It is a fork, unless a variable has changed that Python or an import would read.
    """
    if any(name.startswith(READ_AT_START) for name, _ in env.items() ^ _first_env.items()):
        return subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd=cwd)
    return Fork(command, (stdin, stdout, stderr), env, cwd or Path.cwd())


class Fork:
    def __init__(self, command, files, env, cwd):
        self.returncode = None
        self._command = command
        self._waiting = threading.Lock()  # a test may kill from a thread
        self._line, far_end = socket.socketpair()
        template = _template(SERVE_MODULES if command[1:2] == ["serve"] else OTHER_MODULES)
        with far_end:
            socket.send_fds(template, [b"."], [each.fileno() for each in (far_end, *files)])
        self._line.sendall(json.dumps([command, env, str(cwd)]).encode())
        self._line.shutdown(socket.SHUT_WR)
        self.pid = self._receive()

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        with self._waiting:
            if self.returncode is None:
                news = select.poll()
                news.register(self._line, select.POLLIN)
                if not news.poll(None if timeout is None else 1000 * timeout):
                    raise subprocess.TimeoutExpired(self._command, timeout)
                with self._line:
                    self.returncode = self._receive()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _receive(self):
        return int(self._line.recv(10, socket.MSG_WAITALL))


@functools.cache
def _template(modules):
    requests, far_end = socket.socketpair()
    with far_end:
        process = subprocess.Popen([sys.executable, "-P", __file__, *modules], stdin=far_end, env=_first_env)
    atexit.register(process.wait)
    atexit.register(requests.close)
    return requests


def _next_fork():
    """Forks for each request, and returns only in the fork that is to run the command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the forks that report an exit
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            sys.exit()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with socket.socket(fileno=descriptors[0]) as line, line.makefile("rb") as request:
        sys.argv, env, folder = json.load(request)
        if pid := os.fork():
            _report_exit(pid, line)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, descriptor in enumerate(descriptors[1:]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin, sys.stdout, sys.stderr = map(_reopened, (sys.stdin, sys.stdout, sys.stderr))


def _reopened(stream):
    """Returns a standard stream that knows nothing of its former file, such as whether it could seek."""
    options = {"encoding": stream.encoding, "errors": stream.errors, "closefd": False}
    return os.fdopen(stream.fileno(), stream.mode, 1 if stream is sys.stderr else -1, **options)


def _report_exit(pid, line):
    """Reports a child's pid and exit status, which only its parent can learn."""
    try:
        line.sendall(b"%10d" % pid)
        line.sendall(b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _load_the_engine():
    """Makes the engine import and build what it otherwise would for the first query: mainly the grammars."""
    engine = importlib.import_module("seshat.filters").Engine()
    engine.add("a[b IN (1, 2)] & c INCLUDES 'word~'")
    engine.add("a + 1 > 2", sql=True)
    engine.match_many([b"<c>ward</c>", b"{}"])
    importlib.import_module("lxml.etree")


if __name__ == "__main__":
    modules = [importlib.import_module(f"seshat.broker.{name}") for name in sys.argv[1:]]
    _load_the_engine()
    gc.freeze()  # so that a fork does not copy the pages of what it never changes
    _next_fork()
    modules[0].main()
