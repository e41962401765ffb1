"""Messages in other encodings stay on the compiled path, and get the verdicts and values of the plain one."""

import random

import pytest

from seshat.filters import Engine
from seshat.filters.batch import Batch
from seshat.filters.encoding import BOM
from seshat.filters.framing import Framer
from seshat.filters.scan import SCANNER, Names, lxml_parser
from support.framing import at_random, read
from support.messages import damaged, element, message
from support.scanning import assert_agreement, assert_same_records

if SCANNER != "compiled":
    pytest.skip("the compiled scanner is not in use", allow_module_level=True)

from seshat.filters.framing.fast_path import FastPath
from seshat.filters.scan.batch_scan import is_plainly_well_formed

NAMES = {
    "ISO-8859-1": "größe",
    "latin1": "Ãé",
    "ISO-8859-15": "cœur",
    "windows-1252": "šéf",
    "windows-1251": "цена",
    "KOI8-R": "цена",
    "IBM850": "größe",
    "Shift_JIS": "表ソ",
    "EUC-KR": "이름",
    "GBK": "名前",
    "Big5": "功能",
}


def declaration(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>'.encode()


def body(chance, encoding, name=None):
    own = NAMES[encoding]
    text = element(chance, name or own, names=["a", "item", own])
    ascii_only = text.replace(own, "\0").replace("größe", "g").replace("名前", "n").encode("ascii", "ignore")
    return ascii_only.decode().replace("\0", own).replace("plain", own).encode(encoding)


def declared(chance, encoding=None):
    encoding = encoding or chance.choice(list(NAMES))
    return declaration(encoding) + body(chance, encoding)


def everything():
    (names := Names()).add("*")
    return names


def walked(data, **options):
    framer = Framer(Names(), **options)
    framer._fast_path = None
    return read(framer, [data])


@pytest.mark.parametrize("encoding", NAMES)
def test_a_declared_encoding_gives_lxmls_values_without_its_help(encoding):
    chance = random.Random(encoding)
    for _ in range(40):
        xml = declared(chance, encoding)
        assert is_plainly_well_formed(xml), xml
        assert_agreement(xml)
        for _ in range(5):
            assert_agreement(damaged(chance, xml))


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "ISO-8859-7", "TIS-620", "US-ASCII"])
def test_every_byte_is_read_or_refused_as_its_codec_says(encoding):
    for byte in range(256):
        assert_agreement(declaration(encoding) + b"<a>%c</a>" % byte)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_the_engine_reads_utf16_without_lxml(codec):
    chance = random.Random(1)
    for _ in range(200):
        xml = f"\ufeff{message(chance).decode()}".encode(codec)
        assert is_plainly_well_formed(xml)
        if is_plainly_well_formed(broken := damaged(chance, xml)):
            lxml_parser.check(broken)
    (engine := Engine()).add("a = 'Zürich, 東京 and 😀'")
    texts = [f"\ufeff<a>Zürich, 東京 and {sign}</a>".encode(codec) for sign in "😀😁"]
    assert list(map(bool, engine.match_many(texts))) == [True, False]


def test_one_run_takes_messages_of_any_length_in_any_mix_of_encodings():
    chance, names = random.Random(2), everything()
    long = declaration("latin1") + b"<a><![CDATA[%s]]></a>" % (b"\xe9 <?xml " * 20_000)
    sent = [*(chance.choice([declared, declared, message])(chance) for _ in range(300)), long, long]
    chance.shuffle(sent)
    data = b"\n".join([b"\n\n", *sent])
    counted = b"".join(b"PUB %d {}\n%s" % (len(xml), xml) for xml in sent)
    runner = FastPath(names, 1 << 20, 256)
    for batch, *_ in runner.messages(data, 0, len(data)), runner.counted(counted, 0, len(counted), b"pub "):
        assert list(batch) == sent
        assert_same_records(batch, names)
    assert set(batch.headers) == {b"{}"}
    assert_same_records(Batch.of(sent), names)


def test_damaged_streams_are_framed_as_the_slow_path_frames_them():
    chance = random.Random(3)
    for _ in range(400):
        data = b"".join(chance.choice([b"", b"\n", BOM]) + declared(chance) for _ in range(4))
        data = damaged(chance, damaged(chance, data))
        assert read(Framer(Names()), at_random(chance, data)) == walked(data), data


@pytest.mark.parametrize(
    "data",
    [
        BOM + declaration("latin1") + "<a>é</a>".encode(),
        declaration("Shift_JIS") + "<a>ゾ]></a>".encode("shift_jis"),
    ],
)
def test_what_the_slow_path_reads_in_its_own_way_is_left_to_it(data):
    for cut in range(len(data)):
        assert read(Framer(Names()), [data[:cut], data[cut:]]) == walked(data)


@pytest.mark.parametrize("wrapper", [b"<all>", b"<all xmlns='d'>"])
@pytest.mark.parametrize("encoding", ["ISO-8859-1", "KOI8-R", "Shift_JIS"])
def test_the_records_of_a_document_are_converted_in_one_run(encoding, wrapper):
    chance, names, head = random.Random(4), everything(), declaration(encoding) + wrapper
    records = b"".join(body(chance, encoding, "a") for _ in range(100))
    read(framer := Framer(names, split="a"), [head], finish=False)
    framer.feed(records)
    batch = framer.next_event()
    assert batch.scan and list(batch) == walked(head + records, split="a")
    assert_same_records(batch, names)
    small = {"split": "a", "message_size": 150}
    assert read(Framer(names, **small), [head + records]) == walked(head + records, **small)
