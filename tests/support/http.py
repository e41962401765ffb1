"""A broker's HTTP port, reached with the standard library's client."""

import base64
import http.client
import json
from typing import NamedTuple
from urllib.parse import urlencode

from .brokers import HOST, TIMEOUT, free_port


def basic(user, token):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Events:
    """Reads a stream of server-sent events as the HTML standard says."""

    def __init__(self, response):
        self.response = response
        self.last_id = None
        self.comments = []

    def block(self):
        """Reads the fields up to the next blank line."""
        fields = {}
        while (line := self.response.readline().decode()) != "\n":
            assert line, "the stream has ended"
            assert "\r" not in line
            name, _, value = line.removesuffix("\n").partition(":")
            value = value.removeprefix(" ")
            if name:
                fields[name] = f"{fields[name]}\n{value}" if name in fields else value
            else:
                self.comments.append(value)
        self.last_id = fields.get("id", self.last_id)
        return fields

    def next(self):
        while "data" not in (fields := self.block()):
            pass
        return fields

    def bodies(self, count):
        events = [self.next() for _ in range(count)]
        assert not [event for event in events if "event" in event]
        return [event["data"].encode() for event in events]

    def notice(self, kind):
        while (event := self.next()).get("event") != kind:
            pass
        return json.loads(event["data"])


class Web:
    def __init__(self, port=None, headers=None, tls=None):
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.headers = headers or {}
        self.tls = tls

    def signed_in(self, user, token):
        return Web(self.port, basic(user, token), self.tls)

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(HOST, self.port, timeout=TIMEOUT, context=self.tls)
        return http.client.HTTPConnection(HOST, self.port, timeout=TIMEOUT)

    def open(self, method, path, body=None, headers=None):
        connection = self.connect()
        connection.request(method, path, body, {"Connection": "close"} | self.headers | (headers or {}))
        return connection.getresponse()

    def ask(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            return Answer(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.ask("GET", path, None, headers)

    def publish(self, body, topic="default", headers=None):
        body = b"\n".join(body) if isinstance(body, list) else body
        return self.ask("POST", f"/topics/{topic}/messages", body, headers)

    def call(self, name, /, **arguments):
        return self.ask("POST", f"/api/{name}", json.dumps(arguments))

    def events(self, query, headers=None, **parameters):
        response = self.open("GET", "/events?" + urlencode({"query": query, **parameters}), None, headers)
        assert response.status == 200, response.read()
        return Events(response)
