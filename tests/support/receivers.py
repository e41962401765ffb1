"""Real servers for destinations to send to."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import psycopg

from .brokers import HOST, free_port, in_thread, wait_for
from .programs import require

SECRET = "an-example-secret"


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Hook(ThreadingHTTPServer):
    """Answers each POST with the status that `status` gives for it."""

    def __init__(self, port=0, tls=None):
        super().__init__((HOST, port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        self.posts = []
        self.status = lambda post: 204
        self.headers = {}
        in_thread(self.serve_forever, 0.01)

    @property
    def bodies(self):
        return [post.body for post in self.posts]

    def handle_error(self, request, client_address):
        """Ignores a broken connection, as tests kill the sender."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(size)) < size:
            return
        self.server.posts.append(post := Post(self.path, dict(self.headers), body))
        self.send_response(self.server.status(post))
        for header in {"Location": "/elsewhere", "Content-Length": "0", **self.server.headers}.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def postgres(password):
    """Yields the port of a PostgreSQL server whose user `seshat` has that password."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(require(debian[-1] if debian else "initdb")).parent
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        how, port = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}, free_port()
        setup = "--no-sync --no-locale -E UTF8 -U seshat -A scram-sha-256 --pwfile password data"
        subprocess.run([programs / "initdb", *setup.split()], check=True, **how)
        start = [programs / "postgres", "-F", "-D", "data", "-h", HOST, "-p", str(port), "-k", folder]
        with subprocess.Popen(start, **how) as server:
            try:
                wait_for(lambda: _answers(port, password))
                yield port
            finally:
                server.send_signal(signal.SIGQUIT)


def connect_postgres(port, password):
    return psycopg.connect(
        host=HOST, port=port, user="seshat", password=password, dbname="postgres", autocommit=True
    )


def _answers(port, password):
    with contextlib.suppress(psycopg.OperationalError), connect_postgres(port, password):
        return True
    return False
