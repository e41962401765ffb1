"""What a parent makes of the interests that its child sends."""

from seshat.filters.syntax import parse
from seshat.overlay.interest import Interest
from seshat.overlay.link.first_release import trees_of
from support.simulation import Chain


def test_an_interest_that_was_sent_before_the_parents_hello_can_be_withdrawn_after_it():
    world, selector = Chain(on_disk=True), Interest("*", parse("region = 'EU'", sql=True))
    assert all(trees_of(selector.query))  # a parent of the first release would need another tree
    _, parent, child = world.brokers
    world.clock.run(1)
    child.uplink.link.leave("to link again")
    child.uplink.register(selector)
    world.clock.run(3)
    link = child.uplink.link
    assert list(parent.uplink.interests) == [selector]
    child.uplink.withdraw(selector)
    world.clock.run(1)
    assert not (link.ended or list(parent.uplink.interests))
