import gc
import gzip
import tracemalloc

import msgspec
import pytest

from seshat.broker.input import Decoder, InputError, InputOptions
from seshat.broker.input.unpacker import PIECE
from support.decoding import decode, decoder_for, outline, spread

DECLARED = '<?xml version="1.0" encoding="%s"?><a>é<![CDATA[<?xml version="1.0" encoding="utf-16"?>]]></a>'


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("declared", ["UTF-16", "ISO-8859-1"])
def test_wide_xml_becomes_utf8_and_says_so(codec, declared):
    assert decode("-", (f"{DECLARED % declared}\r\n" * 2).encode(codec)) == [DECLARED % "UTF-8"] * 2


def test_a_given_encoding_overrides_the_declaration_but_not_a_byte_order_mark():
    assert decode("-", (DECLARED % "UTF-8").encode("cp850"), encoding="cp850") == [DECLARED % "UTF-8"]
    assert decode("-", "<a>é</a>".encode("utf-8-sig"), encoding="cp850") == ["<a>é</a>"]


def test_half_a_character_costs_only_its_message():
    data = "<a>\ud800</a>\n<a/>".encode("utf-16", "surrogatepass")
    assert outline(decode("-", data)) == [1, "<a/>"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_message_comes_out_at_its_last_byte(codec):
    assert spread(decoder_for("-").feed("<a/>".encode(codec))) == ["<a/>"]


def test_gzip_is_known_by_its_bytes_and_the_format_by_the_name():
    packed = gzip.compress(b"one\n\n<two") + gzip.compress(b">\n") + bytes(5)
    assert decode("A.TXT.GZ", packed) == ["<line>one</line>", "<line>&lt;two&gt;</line>"]
    assert decode("a.csv", gzip.compress(b"<a/>"), format="xml") == ["<a/>"]


@pytest.mark.parametrize(
    ("harm", "words"), [(lambda data: data[:-4], "cut off"), (lambda data: data[:-8] + bytes(8), "damaged")]
)
def test_what_precedes_harm_to_gzip_is_kept(harm, words):
    decoder, records = decoder_for("a.csv"), []
    with pytest.raises(InputError, match=words):
        for events in (decoder.feed(harm(gzip.compress(b"a\nx\ny"))), decoder.finish()):
            for event in events:
                records += spread([event])
    assert records == ["<record><a>x</a></record>"]


@pytest.mark.parametrize("name", ["a.xml", "a.txt", "a.csv", "a.json", "a.eml"])
def test_gzip_that_unpacks_to_one_endless_record_takes_bounded_memory(name):
    packed = gzip.compress(b'{"a": "' if name == "a.json" else b"<a>") + gzip.compress(b"x" * (1 << 20)) * 20
    decoder = decoder_for(name, message_size=50_000)
    tracemalloc.start()
    try:
        [rejected] = spread(decoder.feed(packed)) + spread(decoder.finish())
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
    assert rejected.code == "too-large"


def test_a_workbook_is_named_for_what_it_is():
    with pytest.raises(InputError, match="save the sheet as CSV"):
        decode("a.xlsx", b"PK\x03\x04\x14\0")


def test_repair_mends_text_too():
    [rejected] = decode("a.txt", "\x1b[0m")
    assert rejected.reason == "XML forbids the character U+001B"
    assert decode("a.txt", "\x1b[0m", repair=True) == ["<line>\ufffd[0m</line>"]


@pytest.mark.parametrize(
    "bad", [{"format": "yaml"}, {"split": "<a>"}, {"encoding": "hex"}, {"separator": ";;"}, {"header": -1}]
)
def test_a_bad_option_names_its_key(bad):
    with pytest.raises(msgspec.ValidationError, match=f"^{next(iter(bad))}: "):
        msgspec.convert(bad, InputOptions)


@pytest.mark.parametrize("start", [b"<a>", b"<a><![CDATA[", b"<a>\n<a>", b"<a></b><!--"])
def test_a_dropped_decoder_frees_half_a_message_without_a_collection(start):
    decoder = decoder_for("-")
    gc.disable()
    tracemalloc.start()
    try:
        for piece in [start] + [b"x" * 50_000] * 20:
            spread(decoder.feed(piece))
        assert tracemalloc.get_traced_memory()[0] > 900_000
        del decoder
        assert tracemalloc.get_traced_memory()[0] < 200_000
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize(
    ("name", "text", "option", "message"),
    [
        ("a.txt", "<a/>", {"split": "a"}, "<line>&lt;a/&gt;</line>"),
        ("a.txt", "a;b", {"separator": ";"}, "<line>a;b</line>"),
        ("a.xml", "<a/>", {"header": 0}, "<a/>"),
    ],
)
def test_an_option_for_another_format_is_not_ignored_in_silence(name, text, option, message):
    read, notice = decode(name, text, **option)
    assert read == message
    assert notice.text.startswith(f"--{next(iter(option))} has no effect") and "--format" in notice.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("a.txt", "é", "<line>é</line>"), ("a.json", '{"a": "é"}', "<record><a>é</a></record>")],
)
def test_a_code_page_is_guessed_only_for_tables(name, text, message):
    data = f"{text}\n".encode("cp1252")
    rejected, following = decode(name, data + text.encode())
    assert (rejected.line, "--encoding" in rejected.reason, following) == (1, True, message)
    assert decode(name, data, encoding="cp1252") == [message]
    assert decode(name, data, repair=True) == [message.replace("é", "\ufffd")]


def test_gzip_that_holds_no_message_for_long_still_lets_the_caller_pause():
    events = list(decoder_for("a.xml").feed(gzip.compress(b" " * (8 * PIECE))))
    assert len(events) >= 8 and not any(events)


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_an_unfinished_message_counts_as_what_it_unpacks_to(pack):
    decoder, unfinished = decoder_for("a.xml"), "<a>" + "x" * 5000
    assert spread(decoder.feed(pack("<whole/>" + unfinished))) == ["<whole/>"]
    assert decoder.buffered == len(unfinished)


@pytest.mark.parametrize("options", [{}, {"split": "a"}])
def test_a_utf8_mark_beats_the_declaration_after_it(options):
    marked = '\ufeff<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'
    wanted = "<a>é</a>" if options else '<?xml version="1.0" encoding="UTF-8"?><a>é</a>'
    assert decode("-", f"<a/>{marked}", **options) == ["<a/>", wanted]


@pytest.mark.parametrize(("charset", "direct"), [("utf-8", True), ("latin1", False)])
def test_a_body_goes_straight_to_the_framer_unless_its_charset_counts(charset, direct):
    decoder = Decoder(InputOptions(), charset=charset)
    assert spread(decoder.feed("<a>é</a>".encode(charset))) == ["<a>é</a>"]
    assert bool(decoder.framer) == direct
