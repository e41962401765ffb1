"""A burst of many times the log's size, into a chain of three brokers."""

from seshat.broker.access.grants import UNLIMITED
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope
from support.brokers import readings
from support.routing import Reader
from support.simulation import Chain, SimulatedBroker

BURST = readings(range(300), size=100_000)


def linked_chain():
    world = Chain(on_disk=False)
    world.clock.run(1.1)
    return world, *(broker.router for broker in world.brokers)


def publish(root, messages):
    receipts = []
    for message in messages:
        root.publish(Envelope("t", Batch.of([message])), UNLIMITED, receipts.append)
    return receipts


def test_the_root_keeps_what_a_leaf_may_need_while_that_is_on_its_way_to_the_middle():
    world, root, _, leaf = linked_chain()
    reader = Reader(leaf)
    world.clock.run(0.1)
    leaf.pause("a slow reader")
    publish(root, BURST[:30])  # so that the leaf runs out of credit before the middle does
    world.clock.run(1)
    publish(root, BURST[30:])
    world.clock.run(3)
    leaf.resume("a slow reader")
    world.clock.run(3)
    assert (len(reader.bodies), reader.gaps) == (len(BURST), [])


def test_a_leaf_that_was_given_up_does_not_hide_what_its_sibling_needs():
    world, root, _, stuck = linked_chain()
    sibling = SimulatedBroker(world)
    sibling.parents = [world.brokers[1]]
    sibling.start()
    world.clock.run(1)
    Reader(stuck)
    reader = Reader(sibling.router)
    world.clock.run(0.1)
    stuck.pause("for good")
    publish(root, BURST)
    world.clock.run(15)
    sibling.router.pause("a slow reader")
    publish(root, BURST)
    world.clock.run(3)
    sibling.router.resume("a slow reader")
    world.clock.run(3)
    assert (len(reader.bodies), reader.gaps) == (2 * len(BURST), [])


def test_a_stuck_link_costs_one_wait_though_the_log_keeps_more_than_it_must():
    world, root, _, leaf = linked_chain()
    world.logs[0]._tail._capacity = 1 << 30  # as on disk, where only whole commits are evicted
    world.logs[0].would_evict = lambda position, _: position < world.logs[0].head - 10
    Reader(leaf)
    world.clock.run(0.1)
    leaf.pause("for good")
    receipts = publish(root, BURST)
    world.clock.run(5)
    assert len(receipts) < len(BURST)
    world.clock.run(10)
    assert len(receipts) == len(BURST)


def test_publishers_do_not_wait_for_the_heartbeats_of_a_middle_that_wants_nothing():
    world, root, _, _ = linked_chain()
    receipts = publish(root, BURST)
    world.clock.run(1.5)
    assert len(receipts) == len(BURST)
