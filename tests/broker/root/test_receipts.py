from seshat.broker.root import receipts
from seshat.overlay.envelope import Ticket
from seshat.overlay.stream import BatchReceipt


def test_an_origin_that_settles_nothing_is_bounded_and_has_nothing_stored_twice(monkeypatch):
    monkeypatch.setattr(receipts, "MAX_RECEIPTS", 10)
    given, recalled = receipts.Receipts(), receipts.Receipts()
    given.record(Ticket("other", 1, 1), BatchReceipt(accepted=7))
    for sequence in range(100):
        given.record(Ticket("stuck", sequence, 0), BatchReceipt(position=sequence))
    assert len(list(given)) == 11
    for ticket, receipt in given:
        recalled.record(ticket, receipt)
    for known in (given, recalled):
        found = [known.find(Ticket("stuck", sequence, 0)) for sequence in range(101)]
        assert all(receipt.failure for receipt in found[:90])
        assert found[90:] == [*(BatchReceipt(position=sequence) for sequence in range(90, 100)), None]
        assert known.find(Ticket("other", 1, 1)) == BatchReceipt(accepted=7)
