"""The order of keys, against real brokers."""

import pytest

from support.groups import ack, arrived, await_counts, nack

KEYED = '[topics.t]\nkey = ["/m/@key"]\n[topics.u]\nkey = ["/m/@key"]\ndelete = "n = 99"\n'


def keyed(key, numbers, size=0):
    return [f'<m key="{key}" n="{number}">{"." * size}</m>'.encode() for number in numbers]


@pytest.fixture(params=["root", "child"])
def tree(serve, request):
    root = serve(config=KEYED)
    return root, root if request.param == "root" else serve("--parent", root.address).connected()


def test_a_keys_next_message_waits_until_the_one_before_is_acknowledged_or_dead(tree):
    root, broker = tree
    member, line = broker.subscriber("--group g --attempts 2 *"), keyed("a", range(3))
    others = [*keyed("b", [0]), b"<m/>", b"<m/>"]
    root.publish(line + others, "t")
    root.publish(keyed("a", [99]), "u")  # the same key on another topic is another thing
    held = member.receive(5)
    assert [each.body for each in held] == line[:1] + others + keyed("a", [99])
    nack(member, held[:1])
    assert [each.body for each in nack(member, member.receive(1))] == line[:1]
    assert [each.body for each in ack(member, member.receive(1))] == line[1:2]
    assert member.bodies(1) == line[2:]


def test_a_stuck_key_stops_no_other_and_its_backlog_comes_later_in_order(tree):
    root, broker = tree
    member, line = broker.subscriber("--group g --ack-wait 1h *"), keyed("a", range(200), size=50_000)
    root.publish([*line, *keyed("b", [0])], "t")
    stuck, other = member.receive(2)
    assert ([other.body], arrived(member)) == (keyed("b", [0]), [])
    await_counts(broker, waiting=199, unacknowledged=2)
    done = ack(member, [stuck])
    while len(done) < len(line):
        done += ack(member, member.receive(1))
    assert [each.body for each in done] == line
    await_counts(broker, waiting=0, unacknowledged=1)


def test_parked_messages_that_the_log_has_evicted_are_a_gap(serve):
    broker = serve("--retain", "1MiB", config=KEYED)
    member = broker.subscriber("--group g --ack-wait 1h *")
    for number in range(40):
        broker.publish(keyed("a", [number], size=100_000), "t")
        await_counts(broker, waiting=number)
    numbers = []
    while 39 not in numbers:
        numbers += [int(each.body.split(b'"')[3]) for each in ack(member, member.receive(1))]
    assert (numbers[:3], numbers, len(member.warnings("gap"))) == ([0, 1, 2], sorted(set(numbers)), 1)
    assert len(numbers) < 40
    await_counts(broker, waiting=0, unacknowledged=0)
