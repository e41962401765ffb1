import asyncio

from seshat.broker import Broker, Client
from seshat.broker.protocols.line import publisher_warnings
from support.brokers import HOST, TIMEOUT


def test_a_publisher_whose_input_is_still_being_worked_through_is_not_idle(monkeypatch):
    async def run():
        async with Broker(listen=f"{HOST}:0") as broker, Client(broker.address) as client:
            subscription = await client.subscribe("*")
            reader, writer = await asyncio.open_connection(*broker.address.split(":"))
            writer.write(b"<m></x></m>\n" * 2000 + b"<good/>")
            assert (await anext(subscription)).body == b"<good/>"
            writer.write_eof()
            told = await reader.read()
            writer.close()
            return told.decode().splitlines()

    monkeypatch.setattr(publisher_warnings, "IDLE_TIME", 0.001)
    lines = asyncio.run(asyncio.wait_for(run(), TIMEOUT))
    assert lines[100:] == ["-WARN bad-xml and 1900 more"], "it is told once, at the end"


def test_each_lone_message_that_is_refused_restarts_the_idle_time(monkeypatch):
    async def run():
        async with Broker(listen=f"{HOST}:0", accept=["odd = 1"]) as broker, Client(broker.address) as client:
            _, writer = await asyncio.open_connection(*broker.address.split(":"))
            for count in range(publisher_warnings.MAX_HELD_WARNINGS + 10):
                restarts.clear()
                writer.write(b"<odd>1</odd>\n" if count < 2 else b"<odd>0</odd>\n")
                while (await client.stats())["messages_in"] <= count:
                    pass
                assert count < 2 or restarts, count
            writer.close()

    restarts = []
    monkeypatch.setattr(
        publisher_warnings.PublisherWarnings, "restart_idle_time", lambda self: restarts.append(self)
    )
    asyncio.run(asyncio.wait_for(run(), TIMEOUT))


def test_a_person_at_a_child_is_told_that_the_root_refused(serve):
    root = serve("--accept", "odd = 1")
    person = serve("--parent", root.address).connected().connect()
    person.send("<m><odd>0</odd></m>\n")
    assert person.line() == "-WARN refused 1 message not admitted"
