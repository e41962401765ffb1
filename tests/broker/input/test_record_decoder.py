import gzip
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.broker.input import InputOptions
from seshat.broker.input.record_decoder import RecordDecoder
from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected
from seshat.filters.headers import encode_headers
from seshat.filters.scan import Names

LIMIT = 1 << 20
LATIN = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'.encode("latin-1")
GOOD = {
    b"<a/>": [b"<a/>"],
    b"\n <a/>\r\n": [b"<a/>"],
    b'{"a":\n1}\n': [b'{"a":\n1}'],
    b'[{"a": 1}, {"a": 2}]': [b'{"a": 1}', b'{"a": 2}'],
    b"[]": [],
    b"\xef\xbb\xbf<a/>": [b"<a/>"],
    LATIN: [LATIN],
    "<a>é</a>".encode("utf-16"): ["<a>é</a>".encode()],
    gzip.compress(b"<a/>\n"): [b"<a/>"],
    gzip.compress(b'[{"a": 1}]'): [b'{"a": 1}'],
    gzip.compress(b"<a>%b</a>" % (b"x" * 300_000)): [b"<a>%b</a>" % (b"x" * 300_000)],
}
BAD = {
    b"": "empty",
    b"not a message": "",
    b"<a><cut": "",
    b"<a><cut\n<b/>": "",
    b'{"a": ': "",
    b"<a>\0</a>": "",
    b"<a/><b/>": "several",
    b"<a>%b</a>" % (b"x" * LIMIT): "larger",
    gzip.compress(b"<a>%b</a>" % (b"x" * LIMIT)): "larger",
    gzip.compress(b"<a/>")[:-6]: "cut off",
    b"\x1f\x8b damaged gzip": "damaged",
    gzip.compress(gzip.compress(b"<a/>")): "twice",
    b"\xbf\x01\xbf\x12\x00binary": "",
}


def decoded(records, **options):
    """Returns each message with the number of its record, and the reasons for what was rejected."""
    headers = [encode_headers({"record": str(number)}) for number in range(len(records))]
    events = list(RecordDecoder(InputOptions(**options), Names(), LIMIT, 256).decode(records, headers))
    messages = [
        (int(batch.headers_at(index)["record"]), message)
        for batch in events
        if isinstance(batch, Batch)
        for index, message in enumerate(batch)
    ]
    return messages, [each.reason for each in events if isinstance(each, Rejected) for _ in range(each.times)]


@given(st.lists(st.sampled_from([*GOOD, *BAD]), max_size=8))
def test_good_records_keep_their_order_and_headers_and_each_bad_one_is_rejected_once(records):
    messages, reasons = decoded(records)
    assert messages == [(number, each) for number, body in enumerate(records) for each in GOOD.get(body, ())]
    assert len(reasons) == sum(body in BAD for body in records)


@pytest.mark.parametrize("record", [record for record in BAD if BAD[record]], ids=BAD.get)
def test_a_rejection_names_the_cause(record):
    assert BAD[record] in decoded([record])[1][0]


@pytest.mark.parametrize(
    ("options", "record", "messages"),
    [
        ({"split": "b"}, gzip.compress(b"<a><b>1</b><b>2</b></a>", mtime=0), [b"<b>1</b>", b"<b>2</b>"]),
        ({"format": "xml"}, b"<a/><b/>", [b"<a/>", b"<b/>"]),
        ({"format": "json"}, b'{"a": 1}\n{"a": 2}', [b'{"a": 1}', b'{"a": 2}']),
        ({"format": "text"}, b"1 < 2", [b"<line>1 &lt; 2</line>"]),
        ({"repair": True}, b"<a>\x1b</a>", ["<a>\ufffd</a>".encode()]),
        ({"encoding": "latin-1"}, b"<a>\xe9</a>", ["<a>é</a>".encode()]),
    ],
)
def test_the_input_options_apply_to_each_record(options, record, messages):
    assert decoded([record, record], **options) == ([(n, each) for n in (0, 1) for each in messages], [])


def test_a_compressed_record_is_held_to_the_limit_while_it_is_unpacked():
    bomb = gzip.compress(b"<a>" + bytes(16 << 20)) * 20
    tracemalloc.start()
    messages, reasons = decoded([bomb] * 5 + [b"<a/>"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (messages, len(reasons)) == ([(5, b"<a/>")], 5)
    assert peak < 4 * LIMIT
