"""A byte of options, the size of a read, then what a client sends on the line protocol."""

from contextlib import suppress
from functools import partial

from seshat.broker.common.errors import BrokerError
from seshat.broker.protocols.line.commands import COMMANDS
from seshat.broker.protocols.line.reader import TELNET_CTRL_C, Line, LineReader
from seshat.broker.protocols.line.requests import parse_subscribe, split_command
from seshat.filters.scan import MAX_DEPTH, Names
from seshat.overlay.topics import is_glob
from support.framing import in_pieces, messages

from ..reading import assert_within_limits, events_however_read, read_with_timeouts
from ..vocabulary import JSON, XML, words

SMALL, SHORT = 1, 2
KEYS = {b"\x04", TELNET_CTRL_C}  # in a read of their own they end the input, on purpose

SESSIONS = [
    b"Price > 100\r\n<m><Price>101</Price></m>\nSYNC\nPUB 4\n<m/>\npub 8\r\n<m></m>\nQUIT\n",
    b"SUBSCRIBE --name n --topic 'r*' --sql --from=10m --durable a = 1\ntopic = rail\nTOPIC rail\n",
    b"subscribe --from 2026-01-31T09:00Z *\nSUBSCRIBE --from earliest *\nlist IN (1)\nACK n 7",
    b"<m><a>cut\nPING\n<m><b></m>\nUNSUBSCRIBE *\n<m/>",
    b"\xff\xfd\x03\xff\xfa\x18\x00x\xff\xf0caf\xe9 = 1\r\0\xff\xf4",
    b'{"a": 1}\n{(a = 1)}\n{"a": [\nSYNC\nPUB 2 {"r": "EU"}\r\n{}\npub 4  {"r": 1}\n<m/>PUB 2 {"": ""}\n{}',
    b"POST /topics HTTP/1.1\r\n\r\n<m/>",
    b"PUB 10\n" + "<m/>".encode("utf-16"),
]
SEEDS = [bytes([options, 2]) + session for session in SESSIONS for options in (0, SMALL | SHORT)]
WORDS = [
    *XML,
    *JSON,
    *(b"\n%s " % name.encode() for name in COMMANDS),
    *words("--name --topic --from --sql --durable earliest 1e9d 0001-01-01 +23:59 HTTP/1.1 inf nan"),
    *[b"\nPUB 4\n", b"\nSYNC\n", b"\r\n", b"\xff\xfb\x01", b"\xff\xfa", b"\xff\xf0", b"\xff\xff"],
]


def check(data):
    options, step = data[:2].ljust(2, b"\0")
    sent, size = data[2:], 32 if options & SMALL else 1 << 20
    length = 24 if options & SHORT else 1 << 16
    reader = partial(LineReader, message_size=size, depth=MAX_DEPTH, line_length=length)
    impatient = read_with_timeouts(reader(Names()), sent, step + 1)
    patient = (
        events_however_read(reader, sent, step + 1) if KEYS.isdisjoint(in_pieces(sent, step + 1)) else []
    )
    assert_within_limits(set(messages(impatient + patient)), size, MAX_DEPTH)
    for line in {event for event in impatient + patient if isinstance(event, Line) and not event.too_long}:
        assert 0 < len(line.text) <= length and "\n" not in line.text
        name, argument = split_command(line.text, COMMANDS, {"in"}.__contains__)
        assert name in COMMANDS and line.text.endswith(argument)
        if name == "SUBSCRIBE":
            with suppress(BrokerError):
                request = parse_subscribe(argument)
                assert is_glob(request.topics) and argument.endswith(request.query)
