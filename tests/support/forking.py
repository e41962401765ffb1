"""Starts `seshat-broker` as a fork of a process that has done the imports, which are most of a start.

The fork is a process like any other: it runs the command's own `main`, takes signals, and ends as usual.
Run as a program, this file is the process that is forked.
"""

import atexit
import contextlib
import functools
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

PRELOADED = ("cli.main", "cli.commands.serve", "protocols.http.listener")
READ_AT_START = ("PATH", "PYTHONPATH", "SESHAT_SCANNER")

_first_env = dict(os.environ)


def launch(command, output, env):
    """Starts the command as a fork, or by `subprocess.Popen` if a variable could change what is imported."""
    if any(env.get(name) != _first_env.get(name) for name in READ_AT_START):
        return subprocess.Popen(command, stdout=output, stderr=output, env=env)
    return Fork(command, output, env)


class Fork:
    def __init__(self, command, output, env):
        self.returncode = None
        self._command = command
        self._waiting = threading.Lock()  # a test may kill from a thread
        self._line, far_end = socket.socketpair()
        with far_end:
            socket.send_fds(_template(), [b"."], [far_end.fileno(), output.fileno()])
        self._line.sendall(json.dumps([command, env, str(Path.cwd())]).encode())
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
def _template():
    requests, far_end = socket.socketpair()
    with far_end:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=far_end, env=_first_env)
    atexit.register(process.wait)
    atexit.register(requests.close)
    return requests


def _next_fork():
    """Forks for each request, and returns only in the fork that is to run the command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the forks that report an exit
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 2)[1]:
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
    for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), descriptors[1], descriptors[1]]):
        os.dup2(descriptor, number)


def _report_exit(pid, line):
    """Reports a child's pid and exit status, which only its parent can learn."""
    try:
        line.sendall(b"%10d" % pid)
        line.sendall(b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    modules = [importlib.import_module(f"seshat.broker.{name}") for name in PRELOADED]
    _next_fork()
    modules[0].main()
