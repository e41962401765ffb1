"""Servers on loopback for a broker's sources to connect to."""

import contextlib
import json
import socket
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from websockets.sync.server import serve

from .brokers import HOST, TIMEOUT, in_thread, wait_for


def source(url, **settings):
    return "[[sources]]\n" + "".join(
        f"{key} = {toml(value)}\n" for key, value in {"url": url, **settings}.items()
    )


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(item)}' for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


def state_of(broker, number=0, /, **wanted):
    """Waits until a source's report has these values, and returns it."""

    def reached():
        report = broker.stats()["sources"][number]
        return report if wanted.items() <= report.items() else None

    return wait_for(reached)


def everything(broker):
    """Returns a subscriber that also gets what the sources published before it connected."""
    return broker.subscriber("--from earliest *")


class Upstream(contextlib.ExitStack):
    def __init__(self, port=0):
        super().__init__()
        self.listener = self.enter_context(socket.create_server((HOST, port)))
        self.listener.settimeout(TIMEOUT)
        self.address = f"{HOST}:{self.listener.getsockname()[1]}"

    def accept(self, context=None):
        connection = self.listener.accept()[0]
        connection.settimeout(TIMEOUT)
        if context:
            connection = context.wrap_socket(connection, server_side=True)
        return self.enter_context(connection)


class Site(contextlib.ExitStack):
    """An HTTP server that sends its `answers` in order, and repeats the last.

    Each is a status, headers and a body.
    """

    def __init__(self, *answers, context=None):
        super().__init__()
        self.answers, self.requests, self.times = list(answers), [], []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.times.append(time.monotonic())
                site.requests.append((self.path, self.headers))
                status, headers, body = site.answers.pop(0) if site.answers[1:] else site.answers[0]
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer((HOST, 0), Handler))
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        self.address = f"{HOST}:{server.server_port}"
        in_thread(server.serve_forever, 0.01)
        self.callback(server.shutdown)


@contextlib.contextmanager
def websocket_server(talk, context=None):
    """Yields the address of a server that calls `talk` with each connection."""
    with serve(talk, HOST, 0, ssl=context) as server:
        in_thread(server.serve_forever)
        yield f"{HOST}:{server.socket.getsockname()[1]}"


def multicast(datagram, group, port):
    """Sends to a multicast group on the loopback interface alone."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(HOST))
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
        sender.sendto(datagram, (group, port))


def counted(document):
    """Prefixes a document with its length, as the VOEvent Transport Protocol does."""
    return len(document).to_bytes(4) + document
