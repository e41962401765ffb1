import pytest

from seshat.filters.batch import Batch, bad_messages
from seshat.filters.scan import Names

MESSAGES = [b"<a/>", b"<a>", b"<a><b><c/></b></a>", b"<!DOCTYPE a><a/>", b"<a>%b</a>" % (b"x" * 30)]


def test_each_bad_message_has_its_code_and_reason():
    errors = bad_messages(Batch.of(MESSAGES), Names(), size=30, depth=2)
    assert {index: error.code for index, error in errors.items()} == {
        1: "bad-xml",
        2: "too-large",
        4: "too-large",
    }
    assert str(errors[2]) == "elements are nested more than 2 deep"
    assert str(errors[4]) == "the message is larger than 30 bytes"


@pytest.mark.parametrize("depth", [257, 5000])
def test_any_depth_past_the_limit_is_too_large(depth):
    assert (
        bad_messages(Batch.of([b"<a>" * depth + b"</a>" * depth]), Names(), 1 << 20, 256)[0].code
        == "too-large"
    )


def test_matching_reuses_the_scan_at_any_depth_limit(compiled):
    from seshat.filters.scan.batch_scan import records_of

    batch, names = Batch.of(MESSAGES[2:4]), Names()
    assert not bad_messages(batch, names, 100, 3)
    scan = batch.scan
    assert records_of(batch, names) is scan
    assert list(bad_messages(batch, names, 100, 2)) == [0]


@pytest.mark.parametrize("rest", [b"<x:a/>", b" text", b"<?pi?> <"])
def test_an_undeclared_prefix_does_not_hide_what_follows_the_root(rest):
    messages = [b"<x:a/>" + rest, b"<a><x:b/></a>" + rest, b"<!DOCTYPE a><x:a/> <!-- c --> <?pi?>"]
    assert list(bad_messages(Batch.of(messages), Names(), size=100, depth=9)) == [0, 1]
