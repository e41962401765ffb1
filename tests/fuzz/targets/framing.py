"""A byte of options, the size of a read, then a stream of XML and JSON."""

from functools import partial

from seshat.filters.framing import Framer
from seshat.filters.scan import MAX_DEPTH, Names
from support.framing import messages

from ..reading import assert_within_limits, events_however_read, read_with_timeouts
from ..vocabulary import JSON, MESSAGES, XML

SPLIT, REPAIR, SMALL, SHALLOW = 1, 2, 4, 8

STREAMS = [
    b"<m><a>1</a></m>\n<m><a>2</b></m>\n<m><a\n<m>3</m>]]>]]>\0<!-- c --><?p?>\xef\xbb\xbf<m/>",
    b"<m><a>cut\n<m>1</m>\n<?xml version='1.0'?>\n<m><![CDATA[<m>]]>\x01</m> stray <m/>",
    b"<all xmlns='d' xmlns:p='u'>text<a p:b='1'>1</a><g xmlns='e'><p:a xmlns:p='v'/></g><a>cut\n<a/></all>",
    b"<?xml version='1.0' encoding='latin1'?><all xmlns='\xe9'><a>\xfc</a><a>e</a>",
    b"<aversi]]all\"xmlns='d' &#x110ing=\"UTFg><</cut\n<a/><+ll>",
    b"<all x\x06<?\x89ing='UTF-16'?>\n<g b=nm'=\"sl\xe9'><a>:</a><a>e</a>",
    b'{"a": 1}\n{"a": [\n{"b": "}"}\n{"a": "cut\n<m/>{"a": 01}{}\0{\n"a": {"b": [1,\n{}]}\n}',
    b'[\n {"a": [{"b": 1}]}, 5,\n {"a": bad},\n {"a": [[{}]]}\n]\n{"x": "a", "a": [{}, {"a": [{}]}]}',
]
SEEDS = [
    *(bytes([options, 2]) + stream for stream in STREAMS for options in (0, SPLIT, REPAIR | SMALL | SHALLOW)),
    *(bytes([0, 6]) + message + b"\n<m/>" for message in MESSAGES),
]
WORDS = [*XML, *JSON, b'\n{"a":', b"\n<m>", b"\n<?xml version='1.0'?>"]


def check(data):
    options, step = data[:2].ljust(2, b"\0")
    stream, split, repair = data[2:], "a" if options & SPLIT else None, bool(options & REPAIR)
    size, depth = 48 if options & SMALL else 1 << 20, 3 if options & SHALLOW else MAX_DEPTH
    framer = partial(Framer, message_size=size, depth=depth, split=split, repair=repair)
    for events in (
        events_however_read(framer, stream, step + 1),
        read_with_timeouts(framer(Names()), stream, step + 1),
    ):
        assert_within_limits(messages(events), size, depth)
        if not (split or repair):
            at = 0
            for message in messages(events):
                at = stream.index(message, at) + len(message)  # unchanged, in order and apart
