"""Real NATS servers with JetStream, on free loopback ports."""

import asyncio
import contextlib
import json
import secrets
import socket
import subprocess

from .brokers import HOST, free_port, wait_for
from .programs import require


class Server:
    def __init__(self, folder, port, args):
        self.port = port
        self.log_file = folder / f"{port}.log"
        self.command = [require("nats-server"), "-a", HOST, "-p", str(port), "-n", str(port), "-js"]
        self.command += ["-sd", folder / str(port), "-l", self.log_file, *args]

    def start(self):
        self.process = subprocess.Popen(self.command)
        wait_for(self._is_listening)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def request(self, subject, **request):
        body = json.dumps(request) if request else ""
        with socket.create_connection((HOST, self.port), timeout=2) as line, line.makefile() as answers:
            line.sendall(f"CONNECT {{}}\r\nSUB a 1\r\nPUB {subject} a {len(body)}\r\n{body}\r\n".encode())
            return next(json.loads(answer) for answer in answers if answer.startswith("{"))

    def _is_listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return not probe.connect_ex((HOST, self.port))


class Cluster:
    def __init__(self, folder, size, config=""):
        (folder / "nats.conf").write_text(config)
        routes = [f"nats://{HOST}:{free_port()}" for _ in range(size)]
        self.servers = []
        for route in routes:
            joining = ["--cluster_name", "test", "--cluster", route, "--routes", ",".join(routes)]
            args = ["-c", folder / "nats.conf", *(joining if size > 1 else [])]
            self.servers.append(Server(folder, free_port(), args))

    def __enter__(self):
        for server in self.servers:
            server.start()
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()

    def url(self, stream=None, scheme="nats"):
        servers = ",".join(f"{scheme}://{HOST}:{server.port}" for server in self.servers)
        return f"{servers}/{stream or secrets.token_hex(4)}"

    def info(self, stream):
        """Returns a stream's information, or None while no server can answer."""
        for server in self.servers:
            try:
                if "config" in (answer := server.request(f"$JS.API.STREAM.INFO.{stream}")):
                    return answer
            except OSError:
                pass
        return None


@contextlib.asynccontextmanager
async def nats_relay(server, fault=lambda subject: None, tls=None):
    """Yields the port of a relay that makes an old server act like a new one.

    With `tls` it begins with the handshake. For each request, `fault` may return an error code to send,
    and the seconds after which the server gets the request all the same, or None for never.
    """

    async def downward(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def upward(reader, writer):
        while line := await reader.readline():
            verb, *fields = line.split()
            if verb in (b"PUB", b"HPUB"):
                line += await reader.readexactly(int(fields[-1]) + 2)
                if fields[1].startswith(b"_INBOX") and (chosen := fault(fields[0].decode())):
                    code, delay = chosen
                    error = json.dumps({"error": {"err_code": code, "description": f"error {code}"}}).encode()
                    side.write(b"PUB %b %d\r\n%b\r\n" % (fields[1], len(error), error))
                    if delay is not None:
                        unanswered = line.replace(fields[1], b"nobody", 1)
                        asyncio.get_running_loop().call_later(delay, side.write, unanswered)
                    continue
            writer.write(line)

    async def carry(client_reader, client_writer):
        reader, writer = await asyncio.open_connection(HOST, server.port)
        down = asyncio.create_task(downward(reader, client_writer))
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            await upward(client_reader, writer)
        await down

    _, side = await asyncio.open_connection(HOST, server.port)
    with contextlib.closing(side):
        side.write(b'CONNECT {"verbose":false,"headers":true}\r\n')
        async with await asyncio.start_server(carry, HOST, 0, ssl=tls) as relay:
            yield relay.sockets[0].getsockname()[1]
