"""A broker scans each message once, whatever else it does with it."""

import asyncio

import pytest

from seshat.broker import Broker
from seshat.filters.index import Index
from seshat.filters.scan import SCANNER
from support.brokers import HOST, readings
from support.logs import in_loop
from support.stomp import frame, send

pytestmark = pytest.mark.skipif(SCANNER != "compiled", reason="only the compiled scanner keeps a scan")

MESSAGES = readings([1, 2, 3, 2, 4, 9])
BODY = b"\n".join(MESSAGES)
WAYS_IN = {
    "address": b"TOPIC t\n" + BODY,
    "stomp_address": frame("CONNECT", accept_version="1.2") + b"".join(send(each, "t") for each in MESSAGES),
    "http_address": b"POST /topics/t/messages HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(BODY), BODY),
}


@pytest.mark.parametrize("way_in", WAYS_IN)
@in_loop
async def test_accept_unique_and_subscriptions_share_the_scan_of_the_way_in(way_in, monkeypatch):
    def watched(method):
        def run(index, batch, *arguments):
            scan = batch.scan
            result = method(index, batch, *arguments)
            reused.setdefault(method.__name__, set()).add(scan is not None and batch.scan is scan)
            return result

        return run

    reused, anywhere = {}, f"{HOST}:0"
    for name in ("select", "select_any", "values"):
        monkeypatch.setattr(Index, name, watched(getattr(Index, name)))
    settings = {"accept": ["n < 9"], "topics": {"t": {"unique": ["@n"]}}, "limits": {"depth": 9}}
    async with Broker(listen=anywhere, stomp=anywhere, http=anywhere, **settings) as broker:
        reader, subscriber = await asyncio.open_connection(*broker.address.split(":"))
        subscriber.write(b"parity = even\n")
        await reader.readline()
        _, publisher = await asyncio.open_connection(*getattr(broker, way_in).split(":"))
        publisher.write(WAYS_IN[way_in])
        assert [(await reader.readline()).strip() for _ in range(2)] == readings([2, 4])
        publisher.close(), subscriber.close()
    assert reused == {"select": {True}, "select_any": {True}, "values": {True}}
