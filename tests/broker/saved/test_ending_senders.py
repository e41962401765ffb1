"""Some libraries swallow a cancellation, as `asyncio.wait_for` can before Python 3.12."""

import asyncio
from contextlib import suppress

import pytest

from seshat.broker import Broker, Client
from seshat.broker.destinations.file import File
from support.brokers import TIMEOUT


@pytest.mark.parametrize("swallowed_in", ["send", "close"])
def test_a_broker_stops_although_a_destination_swallows_the_cancellation(tmp_path, monkeypatch, swallowed_in):
    waiting = asyncio.Event()

    async def wait_once(*_):
        if not waiting.is_set():
            waiting.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    async def fail(*_):
        raise OSError("the disk is full")

    async def run():
        settings = {"data_dir": tmp_path, "destinations": {"out": {"url": f"file:{tmp_path}/out"}}}
        async with Broker(listen="127.0.0.1:0", **settings) as broker, Client(broker.address) as client:
            await client.call("queries.add", name="all", query="*", to="out")
            await client.publish(b"<a/>")
            await waiting.wait()

    async def run_to_its_end():
        return (await asyncio.wait([asyncio.create_task(run())], timeout=TIMEOUT))[0]

    monkeypatch.setattr("seshat.broker.saved.sender.CLOSE_TIMEOUT", 2 * TIMEOUT)
    monkeypatch.setattr(File, "send", fail)
    monkeypatch.setattr(File, swallowed_in, wait_once)
    [stopped] = asyncio.run(run_to_its_end())
    stopped.result()
