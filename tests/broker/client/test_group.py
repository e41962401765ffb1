import asyncio

import pytest

from seshat.broker import BlockingClient, BrokerError, Client
from support.brokers import Relay, readings
from support.groups import arrived, attempts, await_counts
from support.programs import cli


def test_members_share_acknowledge_and_reject(serve):
    broker, done = serve(), []

    async def work(subscription):
        async for message in subscription:
            if message.body in readings([7]) and message.attempt < 3:
                subscription.nack(message)
            else:
                subscription.ack(message)
                done.append((message.body, message.attempt))

    async def main():
        async with Client(broker.address) as client, asyncio.timeout(30):
            members = [await client.subscribe("*", group="g", prefetch=10) for _ in range(3)]
            workers = asyncio.gather(*map(work, members))
            await client.publish_many(readings(range(500)))
            while len(done) < 500:
                await asyncio.sleep(0.01)
        await workers

    asyncio.run(main())
    assert sorted(done) == sorted((*readings([n]), 3 if n == 7 else 1) for n in range(500))
    await_counts(broker, members=0, waiting=0)


def test_on_closing_only_what_the_application_took_has_failed(serve):
    broker = serve()
    dead = broker.subscriber("--topic dead.g *")
    with BlockingClient(broker.address) as client:
        subscription = client.subscribe("*", group="g", attempts=1)
        client.publish_many(readings(range(4)))
        subscription.ack(next(subscription))
        next(subscription)
    assert dead.bodies(1) == readings([1])
    assert [each.body for each in arrived(broker.subscriber("--group g *"))] == readings([2, 3])


def test_an_attempt_that_waits_in_the_client_is_dropped_once_the_message_is_acknowledged(serve):
    broker = serve()
    with BlockingClient(broker.address) as client:
        subscription = client.subscribe("*", group="g", ack_wait=0.05, attempts=3)
        client.publish(*readings([0]))
        slow = next(subscription)
        await_counts(broker, dead=1)
        subscription.ack(slow)
        client.publish(*readings([1]))
        assert [next(subscription).body] == readings([1])


def test_a_member_that_blocks_its_event_loop_is_not_given_what_it_has_acknowledged(serve):
    broker = serve()

    async def main():
        async with Client(broker.address) as client:
            subscription = await client.subscribe("*", group="g", ack_wait=0.05, attempts=3)
            broker.publish(readings([0]))
            slow = await anext(subscription)
            await_counts(broker, dead=1)  # the further attempts are in its socket now
            subscription.ack(slow)
            broker.publish(readings([1]))
            return (await anext(subscription)).body

    assert [asyncio.run(main())] == readings([1])


def test_acks_reach_a_broker_that_was_killed_meanwhile(keeper):
    broker = keeper()
    with BlockingClient(broker.address) as client:
        subscription = client.subscribe("*", group="g")
        client.publish_many(readings(range(3)))
        held = [next(subscription) for _ in range(3)]
        broker.kill()
        subscription.ack(held[0])
        subscription.ack(held[2])
        broker.start().publish(readings([3]))
        for message in subscription:
            subscription.ack(message)
            held.append(message)
            if message.body in readings([3]):
                break
    assert readings([1])[0] in [message.body for message in held[3:]]
    await_counts(broker, members=0, waiting=0)


def test_closing_says_when_an_ack_could_not_be_stored(serve):
    broker = serve()
    with Relay(broker.port) as relay, BlockingClient(relay.address) as client:
        subscription = client.subscribe("*", group="g")
        client.publish("<a/>")
        message = next(subscription)
        relay.cut()
        subscription.ack(message)
        with pytest.raises(BrokerError):
            subscription.close()
    assert attempts(broker.subscriber("--group g *").receive(1)) == [(b"<a/>", 2)]


def test_mistakes_and_the_removal_of_the_group_are_raised(serve):
    broker = serve()
    with BlockingClient(broker.address) as client:
        member, plain = client.subscribe("n = 1", group="g"), client.subscribe("*")
        client.publish("<a/>")
        with pytest.raises(ValueError, match="only a member of a group"):
            plain.nack(next(plain))
        for options, reason in (({"group": "g"}, "another query"), ({"prefetch": 3}, "need --group")):
            with pytest.raises(BrokerError, match=reason):
                client.subscribe("*", **options)
        assert cli("groups", "remove", "g", "--broker", broker.address).returncode == 0
        with pytest.raises(BrokerError, match="the group was removed"):
            next(member)
