import pytest

from seshat.overlay.link.failover import FIRST_DELAY, MAX_DELAY, STABLE_AFTER, Failover


def fail(failover, times):
    return [(failover.next_address(), failover.delay_after(0)) for _ in range(times)]


@pytest.mark.parametrize(("lost", "order"), [("a", "bca"), ("b", "acb"), ("c", "abc")])
def test_after_a_steady_link_the_list_is_tried_from_its_top_and_the_lost_parent_last(lost, order):
    failover = Failover("abc")
    while failover.next_address() != lost:
        failover.delay_after(0)
    assert failover.delay_after(STABLE_AFTER) == 0
    addresses, delays = zip(*fail(failover, 6), strict=True)
    assert "".join(addresses) == order + "abc"
    assert delays == (0, 0, FIRST_DELAY, 0, 0, 2 * FIRST_DELAY)


def test_the_wait_has_a_cap_and_starts_afresh_after_a_steady_link():
    failover = Failover("a")
    assert fail(failover, 20)[-1] == ("a", MAX_DELAY)
    assert (failover.next_address(), failover.delay_after(STABLE_AFTER)) == ("a", 0)
    assert fail(failover, 1) == [("a", FIRST_DELAY)]
