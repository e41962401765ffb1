"""The format, a byte of options, the size of a read, then a file. Only well-formed messages may come out."""

import gzip

from seshat.broker.input import Decoder, InputError, InputOptions, Notice
from seshat.broker.input.options import FORMATS
from seshat.filters.batch import Batch
from seshat.filters.scan import MAX_DEPTH
from support.framing import in_pieces, messages, one_by_one

from ..reading import assert_within_limits
from ..vocabulary import words

SMALL, REPAIR, NO_HEADER, DECIMAL_COMMA = 1, 2, 4, 8

LETTER = (
    b"From a@example.org Thu Oct 28 20:44:40 1999\nFrom: A <a@example.org>\nSubject: =?utf-8?q?caf=C3=A9?=\n"
    b"Date: Sun, 29 Apr 2012 14:30:00 -0500\nContent-Type: multipart/mixed; boundary=b\n\n--b\n"
    b"Content-Type: text/html; charset=latin1\nContent-Transfer-Encoding: quoted-printable\n\n"
    b"<p>=E9</p>\n--b\nContent-Disposition: attachment; filename*=utf-8''a.txt\n"
    b"Content-Transfer-Encoding: base64\n\naWNl\n--b--\n"
)
FILES = {
    "xml": [b"<m/>\n<m>\x01</m>", "<m>é</m><m/>".encode("utf-16"), gzip.compress(b"<m/><m/>", mtime=0)],
    "csv": [
        b'name,price\r\n"a ""b""\nc",1.5\r\nd,2\r\n',
        b"sep=;\nReport\n\nn;1 x;n\ncaf\xe9;1.234,5;\nTotal;2,5;3;4\n",
        "a\tb\n1\t2\n".encode("utf-16"),
    ],
    "jsonl": [b'{"a": [1, {"b c": null}], "d": "\\u00e9<"}\n{"a": 1e5}\n', b'[\n{"a": true},\n{"a": []}\n]'],
    "json": [b'// note\n{"a": [1, {"b c": null}]},\n{"a": bad}\n[\n{"a": true},\n{"a": []}\n]'],
    "mail": [LETTER, b"Subject: one\n\n>From here\n"],
    "text": [b"\xef\xbb\xbfone & two\r\n\r\nthree\x0c\n"],
}
SEEDS = [bytes([list(FORMATS).index(name), 0, 4]) + file for name in FILES for file in FILES[name]]
WORDS = [
    *words('" "" , ; | sep= { } [ ] ": null \\ud800 \\u0000 1e999 xmlns =?utf-8?b? ?= charset= utf-16 idna'),
    *words("message/rfc822 text/plain multipart/alternative base64 To: Cc: Date: Message-ID: name*0*="),
    *[b"\r\n", b"\t", b"\n\nFrom ", b"\xef\xbb\xbf", b"\xff\xfe", b"\xef\xbf\xbe", b"\x1f\x8b\x08"],
]


def check(data):
    number, flags, step = data[:3].ljust(3, b"\0")
    size = 96 if flags & SMALL else 1 << 20
    options = InputOptions(
        format=list(FORMATS)[number % len(FORMATS)],
        repair=bool(flags & REPAIR),
        header=0 if flags & NO_HEADER else None,
        decimal="comma" if flags & DECIMAL_COMMA else None,
    )
    events, ended = decoded(options, size, [data[3:]])
    assert_within_limits(messages(events), size, MAX_DEPTH)
    in_steps, ended_in_steps = decoded(options, size, in_pieces(data[3:], step + 1))
    assert ended == ended_in_steps
    assert not ended or one_by_one(events) == one_by_one(in_steps), "the reads matter"


def decoded(options, size, pieces):
    """The messages and rejections, and whether the input could be read to its end."""
    decoder, events = Decoder(options, message_size=size), []
    try:
        for piece in [*pieces, None]:
            for event in decoder.finish() if piece is None else decoder.feed(piece):
                events += event if isinstance(event, Batch) else [] if isinstance(event, Notice) else [event]
    except InputError:
        return events, False
    return events, True
