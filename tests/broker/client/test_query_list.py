"""One subscription with a list of queries."""

import asyncio

import pytest

from seshat.broker import BlockingClient, BrokerError, Client
from support.brokers import TIMEOUT, Relay, readings
from support.logs import in_loop

ODD, SMALL = "parity = odd", "n < 2"


async def take(subscription, count):
    async with asyncio.timeout(TIMEOUT):
        return [await anext(subscription) for _ in range(count)]


def numbered(messages):
    return [(int(message.body.split(b'"')[1]), message.names) for message in messages]


@pytest.mark.parametrize("at_child", [False, True])
@in_loop
async def test_a_replay_gives_each_message_once_and_in_order_with_its_names(serve, at_child):
    root = serve()
    broker = serve("--parent", root.address).connected() if at_child else root
    root.publish(readings(range(4)))
    async with Client(broker.address) as client:
        subscription = await client.subscribe([ODD, SMALL, ODD], start="earliest")
        root.publish(readings([4, 5]))
        assert numbered(await take(subscription, 4)) == [
            (0, (SMALL,)),
            (1, (ODD, SMALL)),
            (3, (ODD,)),
            (5, (ODD,)),
        ]
        assert len({row["client"] for row in (await client.call("subscriptions.list"))["items"]}) == 1


@in_loop
async def test_queries_come_and_go_while_it_runs_and_outlive_the_connection(serve):
    broker = serve()
    with Relay(broker.port) as relay:
        async with Client(relay.address) as client:
            subscription = await client.subscribe({"small": SMALL})
            await subscription.add(ODD)
            await subscription.add("n = 4", name="four")
            await subscription.remove("small")
            broker.publish(readings(range(2)))
            assert numbered(await take(subscription, 1)) == [(1, (ODD,))]
            relay.cut()
            broker.publish(readings(range(2, 6)))
            adding = asyncio.create_task(subscription.add("n = 6"))
            await subscription.remove("four")
            relay.mend()
            await asyncio.wait_for(adding, TIMEOUT)
            broker.publish(readings([6]))
            assert numbered(await take(subscription, 3)) == [(3, (ODD,)), (5, (ODD,)), (6, ("n = 6",))]


@in_loop
async def test_a_query_can_be_added_while_unread_messages_fill_the_queue(serve):
    broker = serve()
    async with Client(broker.address) as client:
        subscription = await client.subscribe([])
        await subscription.add("*")
        await client.publish_many(messages := readings(range(2000), size=5000))
        await asyncio.wait_for(subscription.add(ODD), TIMEOUT)
        assert [message.body for message in await take(subscription, 2000)] == messages


@in_loop
async def test_a_mistake_names_its_query_and_leaves_the_others_running(serve):
    async with Client(serve().address) as client:
        with pytest.raises(BrokerError, match=r"^bad: column"):
            await client.subscribe({"good": "*", "bad": "a ="})
        subscription = await client.subscribe([ODD])
        for change, code in (
            (subscription.add("a ="), "syntax"),
            (subscription.add(ODD), "exists"),
            (subscription.remove("x"), "not-found"),
        ):
            with pytest.raises(BrokerError) as caught:
                await change
            assert caught.value.code == code
        await client.publish_many(readings(range(2)))
        assert numbered(await take(subscription, 1)) == [(1, (ODD,))]
        with pytest.raises(ValueError, match="list"):
            await (await client.subscribe(ODD)).add(SMALL)
        with pytest.raises(ValueError, match="list"):
            await client.subscribe([ODD], group="workers")


@in_loop
async def test_a_gap_is_reported_once_for_all_queries(serve):
    broker, gaps = serve("--retain", "1MiB"), []
    first = broker.publish(readings([0]))["position"]
    for _ in range(8):
        broker.publish(readings(range(100), size=5000))
    broker.publish(readings([1001]))
    async with Client(broker.address) as client:
        subscription = await client.subscribe(
            ["n > 1000", "n > 999", "n = 1001"], start=first, on_gap=gaps.append
        )
        assert len((await take(subscription, 1))[0].names) == 3
    assert [gap.first for gap in gaps] == [first]


def test_a_durable_list_goes_on_after_what_was_acknowledged(keeper):
    broker = keeper()
    with BlockingClient(broker.address) as client:
        with client.subscribe([ODD, SMALL], durable="q1") as subscription:
            broker.publish(readings(range(4)))
            subscription.ack(next(subscription))
            with pytest.raises(ValueError, match="durable"):
                subscription.add("*")
        broker.publish(readings([4, 5]))
        subscription = client.subscribe([ODD, SMALL], durable="q1")
        assert numbered(next(subscription) for _ in range(3)) == [(1, (ODD, SMALL)), (3, (ODD,)), (5, (ODD,))]


def test_thousands_of_queries_share_one_blocking_subscription(serve):
    broker = serve()
    broker.publish(readings([7, 9000, 4999]))
    with BlockingClient(broker.address) as client:
        subscription = client.subscribe((f"n = {n}" for n in range(5000)), start="earliest")
        assert numbered(next(subscription) for _ in range(2)) == [(7, ("n = 7",)), (4999, ("n = 4999",))]
        subscription.remove("n = 7")
        subscription.add("n = 9000", name="late")
        broker.publish(readings([7, 9000]))
        assert numbered([next(subscription)]) == [(9000, ("late",))]
