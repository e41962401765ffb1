import asyncio
import functools
import signal
import socket

import pytest

from seshat.broker import Broker, BrokerError, Client, GapError
from seshat.broker.client.receive_queue import CAPACITY
from support.brokers import HOST, TIMEOUT, Relay, free_port, readings, wait_for


def on_asyncio(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), TIMEOUT))

    return run


def embedded(**settings):
    return Broker(listen=f"{HOST}:0", **settings)


def port_of(broker):
    return int(broker.address.rpartition(":")[2])


async def bodies(subscription, count):
    return [(await anext(subscription)).body for _ in range(count)]


async def code_of(work):
    with pytest.raises(BrokerError) as caught:
        await work
    return caught.value.code


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


@on_asyncio
async def test_what_is_published_arrives_with_its_position_and_topic():
    async with embedded() as broker, Client(broker.address) as client:
        subscription = await client.subscribe("parity = 'odd'\nAND n > 1", sql=True, topic="q.*")
        await client.publish(readings([5])[0])
        positions = [await client.publish(body, topic="q.a") for body in readings(range(4))]
        message = await anext(subscription)
        assert (message.position, message.topic, message.body) == (positions[3], "q.a", *readings([3]))
        assert (await client.stats())["messages_in"] == 5
        assert (await client.call("tree"))["subscriptions"] == 1


@pytest.mark.parametrize("before", ["", "\n  ", "\ufeff"])
@on_asyncio
async def test_text_keeps_its_meaning_whatever_encoding_it_declares(before):
    async with embedded() as broker, Client(broker.address) as client:
        subscription = await client.subscribe("city = Zürich")
        await client.publish(f"{before}<?xml version='1.0' encoding='ISO-8859-1'?><city>Zürich</city>")
        assert await bodies(subscription, 1) == [
            f"{before}<?xml version='1.0' encoding='UTF-8'?><city>Zürich</city>".encode()
        ]


@on_asyncio
async def test_each_of_many_concurrent_publishers_gets_its_own_verdict():
    async with (
        embedded(accept=["n ! 7"], limits={"message_size": 200}) as broker,
        Client(broker.address) as client,
    ):
        subscription, good = await client.subscribe("*"), readings(range(7))
        bad = {b"<a></b>": "bad-xml", b"": "bad-xml"}
        bad |= {readings([7])[0]: "refused", readings([8], size=200)[0]: "too-large"}
        mixed = [*good[:3], *bad, *good[3:]]
        publishing = [client.publish(body, topic=f"t{number % 2}") for number, body in enumerate(mixed)]
        verdicts = dict(zip(mixed, await asyncio.gather(*publishing, return_exceptions=True), strict=True))
        assert {body: verdicts[body].code for body in bad} == bad
        for body in good:
            message = await anext(subscription)
            assert (message.body, message.position) == (body, verdicts[body])
            assert message.topic == f"t{mixed.index(body) % 2}"
        assert client.message_size == 200


@on_asyncio
async def test_a_receipt_counts_its_own_messages_only():
    def breaking():
        yield from readings(range(1000), size=1000)
        raise KeyError

    async with embedded() as broker, Client(broker.address) as client:
        with pytest.raises(KeyError):
            await client.publish_many(breaking())
        receipt = await client.publish_many([b"<a/>", b"<a>", "<b/>"])
        assert (receipt.accepted, receipt.rejected) == (2, 1)
        assert [error.code for error in receipt.errors] == ["bad-xml"]
        assert receipt.position == (await client.stats())["position"]
        with pytest.raises(TypeError):
            await client.publish_many(b"<a/>")


@on_asyncio
async def test_mistakes_have_the_protocols_codes_and_leave_the_client_usable():
    async with embedded() as broker, Client(broker.address) as client:
        with pytest.raises(BrokerError, match="column 8"):
            await client.subscribe("price >")
        assert await code_of(client.call("nothing")) == "not-found"
        for mistake in (
            client.subscribe("a = 1\n<injected/>"),
            client.subscribe("--from earliest *"),
            client.subscribe("a = \x04"),
            client.subscribe("*", topic="a --sql"),
            client.subscribe("*", start="1 --sql"),
            client.subscribe("*", start="soon"),
            client.subscribe("*", durable="a b"),
            client.publish("<a/>", topic="a\n<injected/>"),
            client.call("tree", unknown=1),
        ):
            assert await code_of(mistake) == "syntax"
        assert (await client.stats())["messages_in"] == 0
    assert await code_of(client.stats()) == "closed"


@on_asyncio
async def test_closing_ends_the_iteration():
    async with embedded() as broker, Client(broker.address) as client:
        subscription = await client.subscribe("*")
        reading = asyncio.ensure_future(anext(subscription, "ended"))
        await client.close()
        assert await reading == "ended"


@on_asyncio
async def test_the_first_address_that_answers_is_used_and_the_others_are_explained():
    nobody = f"{HOST}:{free_port()}"
    with socket.create_server((HOST, 0)) as listener:
        mute = f"{HOST}:{listener.getsockname()[1]}"
        with pytest.raises(BrokerError, match=f"{nobody}: Connection refused; {mute}: no answer") as caught:
            await Client(nobody, mute, timeout=0.1).stats()
    assert caught.value.code == "unreachable"
    async with embedded(name="second") as broker, Client(nobody, broker.address) as client:
        assert (await client.stats())["name"] == "second"


@on_asyncio
async def test_a_flapping_line_loses_and_repeats_nothing(serve):
    broker, sent = serve(), readings(range(30_000), size=100)
    with Relay(broker.port) as relay:
        async with Client(relay.address) as client, Client(broker.address) as publisher:
            subscription, received = await client.subscribe("parity = odd"), []
            for start in range(0, len(sent), 5000):  # the first cut comes before any message or POS
                relay.cut()
                await publisher.publish_many(sent[start : start + 5000])
                relay.mend()
                received += await bodies(subscription, 1000)
            assert received + await bodies(subscription, 9000) == sent[1::2]


@on_asyncio
async def test_a_silent_broker_is_left_for_another_of_its_tree(serve):
    root = serve()
    leaf = serve("--parent", root.address).connected()
    async with Client(leaf.address, root.address, timeout=1) as client:
        subscription = await client.subscribe("*")
        await client.publish_many(readings(range(5)))
        leaf.process.send_signal(signal.SIGSTOP)
        root.publish(readings(range(5, 10)))
        assert await code_of(client.stats()) == "disconnected"
        await client.publish_many(readings(range(10, 15)))
        assert await bodies(subscription, 15) == readings(range(15))


@on_asyncio
async def test_a_quiet_subscription_keeps_its_line_and_resumes_without_a_false_gap():
    async with embedded(retain="64KiB") as broker, Client(broker.address) as publisher:
        with Relay(port_of(broker)) as relay:
            async with Client(relay.address, timeout=0.6) as client:
                subscription, downward = await client.subscribe("n = 0"), bytearray()
                relay.tamper = lambda data: downward.extend(data) or data
                receipt = await publisher.publish_many(readings(range(1, 1000), size=1000))
                await until(lambda: downward.partition(b"POS %d\n" % receipt.position)[2].count(b"+OK") > 2)
                assert relay.upward.count(b"SUBSCRIBE") == 1
                relay.cut()
                await publisher.publish_many(readings([0]))
                relay.mend()
                assert await bodies(subscription, 1) == readings([0])


@on_asyncio
async def test_a_gap_is_raised_in_order_and_the_stream_goes_on():
    async with embedded(retain="64KiB") as broker, Client(broker.address) as publisher:
        with Relay(port_of(broker)) as relay:
            async with Client(relay.address) as client:
                subscription = await client.subscribe("n < 3")
                await publisher.publish_many(readings([0]))
                first = await anext(subscription)
                relay.cut()
                for numbers in ([1], range(3, 1000), [2]):
                    await publisher.publish_many(readings(numbers, size=1000))
                relay.mend()
                with pytest.raises(GapError) as caught:
                    await anext(subscription)
                last = await anext(subscription)
    assert last.body == readings([2], size=1000)[0]
    assert first.position + 1 == caught.value.first < caught.value.last < last.position


@on_asyncio
async def test_a_root_that_restarts_with_a_new_log_is_one_gap():
    address, gaps = f"{HOST}:{free_port()}", []
    client = Client(address)
    async with Broker(listen=address):
        subscription = await client.subscribe("*", on_gap=gaps.append)
        position = await client.publish(readings([0])[0])
    async with Broker(listen=address), client:
        await client.publish_many(readings([1, 2]))
        assert await bodies(subscription, 3) == readings(range(3))
    assert [gap.first for gap in gaps] == [position + 1]


@on_asyncio
async def test_a_replay_joins_the_live_stream():
    async with embedded() as broker, Client(broker.address) as client:
        positions = [await client.publish(body) for body in readings(range(3))]
        replays = {first: await client.subscribe("*", start=positions[first]) for first in (1, 2)}
        whole = [await client.subscribe("*", start=start) for start in ("earliest", "10m")]
        await client.publish_many(readings([3]))
        for first, subscription in [*replays.items(), *((0, each) for each in whole)]:
            assert await bodies(subscription, 4 - first) == readings(range(first, 4))


@on_asyncio
async def test_an_unread_subscription_holds_little_and_loses_nothing_when_it_is_cut_off(serve):
    broker, sent = serve(config="[limits]\npending = '1MiB'"), []
    async with Client(broker.address) as client:
        subscription = await client.subscribe("*")
        while "cut off a slow reader" not in broker.log:  # the kernel's buffers may take tens of MB first
            assert len(sent) < 20_000
            sent += (more := readings(range(len(sent), len(sent) + 1000), size=10_000))
            assert (await client.publish_many(more)).accepted == len(more)
        assert subscription._queue._size < 2 * CAPACITY
        assert await bodies(subscription, len(sent)) == sent


@on_asyncio
async def test_a_publication_without_an_answer_fails_and_is_not_sent_twice():
    async with embedded() as broker:
        with Relay(port_of(broker)) as relay:
            async with Client(relay.address) as client:
                relay.tamper = lambda data: relay.cut() or data
                assert await code_of(client.publish("<a/>")) == "disconnected"
                relay.tamper = lambda data: b"NEWS of a later protocol\n" + data
                relay.mend()
                assert (await client.stats())["messages_in"] == 1


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_closed_subscription_is_gone_from_the_broker_without_a_further_message(serve, loop):
    async def subscribe_and_leave():
        async with Client(broker.address) as client, await client.subscribe("*"):
            assert (await client.stats())["subscriptions"] == 1

    broker = serve()
    pytest.importorskip(loop).run(subscribe_and_leave())
    wait_for(lambda: broker.stats()["subscriptions"] == 0)
