"""Users and certificates for tests. A user's token is `token-of-NAME`."""

import hashlib
import json
import re
import signal
import ssl

import trustme

from .brokers import HOST, Peer, wait_for


def token_of(user):
    return f"token-of-{user}"


def users(**grants_by_name):
    """Returns the `[users]` part of a configuration."""
    lines = []
    for name, grants in grants_by_name.items():
        settings = {"token_sha256": hashlib.sha256(token_of(name).encode()).hexdigest(), **grants}
        lines += [f"[users.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
    return "\n".join(lines) + "\n"


def signed_in(broker, user, *queries):
    """Returns a framed connection that has signed in, or an unauthenticated one if the user is None."""
    peer = broker.subscriber()
    if user:
        peer.ok(f"AUTH {user} {token_of(user)}")
    for query in queries:
        peer.ok(f"SUBSCRIBE {query}")
    return peer


def publish_as(broker, user, topic, messages):
    peer = signed_in(broker, user)
    peer.ok(f"TOPIC {topic}")
    peer.send(b"\n".join(messages))
    return peer.sync()


def child_as(serve, parent, user, *flags):
    credentials = ("--parent-user", user, "--parent-token-env", "TOKEN") if user else ()
    return serve("--parent", parent.address, *credentials, *flags, env={"TOKEN": token_of(user)})


def reload(broker, config):
    """Reloads a broker's configuration, and returns the log line with the outcome."""
    before = len(broker.log)
    broker.log_file.with_suffix(".toml").write_text(config)
    broker.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: re.findall(r'.*"event": "[^"]*reload.*', broker.log[before:]))[0]


class Authority:
    def __init__(self, folder, name="ca"):
        self._authority, self._folder = trustme.CA(), folder
        self.file = folder / f"{name}.pem"
        self._authority.cert_pem.write_to_path(self.file)

    def issue(self, name, host=HOST):
        """Issues a certificate, and returns the file that holds it and its key."""
        file = self._folder / f"{name}.pem"
        self._authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(file)
        return file

    def section(self, name, host=HOST, extra=""):
        return f'[tls]\ncert = "{self.issue(name, host)}"\nca = "{self.file}"\n{extra}\n'

    def context(self, cert=None):
        context = ssl.create_default_context(cafile=self.file)
        if cert:
            context.load_cert_chain(cert)
        return context

    def connect(self, broker, cert=None):
        broker.peers.append(peer := Peer(broker.port))
        peer.file.close()
        peer.socket = self.context(cert).wrap_socket(peer.socket, server_hostname=HOST)
        peer.file = peer.socket.makefile("rb")
        return peer
