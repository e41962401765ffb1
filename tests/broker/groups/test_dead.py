"""Messages that a group gives up."""

import pytest

from support.access import child_as, publish_as, signed_in, users
from support.brokers import readings, wait_for
from support.groups import ack, arrived, attempts, await_counts, listed, nack

POISON = b"<poison/>"


@pytest.mark.parametrize("where", ["root", "child"])
def test_a_message_that_is_given_up_can_be_seen_everywhere(serve, where):
    root = serve()
    child = serve("--parent", root.address).connected()
    broker = root if where == "root" else child
    everything = child.subscriber("*")  # at the root, this stands for all subscriptions of the child
    watchers = [root.subscriber("--topic dead.* *"), child.subscriber("--topic dead.g *")]
    member = broker.subscriber("--group g --attempts 2 --ack-wait 200ms *")
    (publisher := root.connect()).ok("TOPIC jobs")
    publisher.ok(f'PUB {len(POISON)} {{"region": "EU", "group": "forged"}}\n{POISON.decode()}\nSYNC')
    [first] = nack(member, member.receive(1))
    headers = {"region": "EU", "group": "g", "topic": "jobs", "position": str(first.position)}
    assert attempts(member.receive(1)) == [(POISON, 2)]
    for watcher in (*watchers, child.subscriber("--from earliest --topic dead.g *")):
        [dead] = watcher.receive(1)
        assert (dead.topic, dead.body, dead.meta) == ("dead.g", POISON, {"headers": headers})
    await_counts(broker, dead=1, waiting=0, unacknowledged=0)

    root.publish(readings([1]), "dead.letters")  # an ordinary message, whatever its topic is called
    for reader in (everything, root.subscriber("--from earliest *")):
        assert reader.bodies(2) == [POISON, *readings([1])]
    assert member.bodies(1) == readings([1])


def test_a_dead_message_is_never_given_up_again(serve):
    broker = serve()
    member = broker.subscriber("--group g --attempts 1 *")
    mender = broker.subscriber("--group mend --attempts 1 --topic dead.* *")
    broker.publish([POISON])
    nack(member, member.receive(1))
    for attempt in (1, 2, 3):
        [dead] = nack(mender, mender.receive(1), "mend")
        assert (dead.topic, attempts([dead])) == ("dead.g", [(POISON, attempt)])
    assert listed(mender)["mend"]["dead"] == 0


def test_only_who_may_receive_the_original_sees_it_dead(serve):
    broker = serve(
        config=users(
            ann={"subscribe": ["*"], "publish": ["*"]},
            bob={"subscribe": ["dead.*", "open"]},
            eve={"subscribe": ["*"], "restrict": "n = 1"},
        )
    )
    member = signed_in(broker, "ann", "--group g --attempts 1 *")
    ann, bob, eve = (signed_in(broker, user, "--topic dead.g *") for user in ("ann", "bob", "eve"))
    publish_as(broker, "ann", "closed", [b"<secret><code>7</code></secret>"])
    publish_as(broker, "ann", "open", readings([1]))
    nack(member, member.receive(2))
    ann.receive(2)
    assert [peer.bodies(1) for peer in (bob, eve)] == [readings([1])] * 2
    bob.ok("FIELDS")
    assert "parity" in str(bob.items)
    assert "code" not in str(bob.items)


def test_a_message_is_kept_while_the_parent_refuses_it_as_dead(serve):
    root = serve(config=users(ann={"publish": ["*"]}, edge={"link": True, "subscribe": ["*"]}))
    child = child_as(serve, root, "edge").connected()
    member = child.subscriber("--group g --attempts 1 *")
    publish_as(root, "ann", "jobs", [POISON])
    nack(member, member.receive(1))
    assert attempts(ack(member, member.receive(1))) == [(POISON, 2)]
    wait_for(lambda: "a dead message was not published, and is kept" in child.log)
    assert listed(member)["g"]["dead"] == 0


def test_a_dead_message_is_done_for_good(keeper):
    broker = keeper()
    member = broker.subscriber("--group g --attempts 1 *")
    broker.publish([POISON, *readings([1])])
    poison, good = member.receive(2)
    nack(member, [poison])
    await_counts(broker, dead=1)
    ack(member, [good])
    broker.kill()
    assert broker.start().subscriber("--from earliest --topic dead.g *").bodies(1) == [POISON]
    assert arrived(broker.subscriber("--group g *")) == []
    await_counts(broker, dead=1, waiting=0)
