import random
import re

import pytest

from seshat.broker.input.transcoder import Transcoder
from seshat.filters import Engine, MessageError
from seshat.filters.encoding import BOM, charset_in, decode_file, transcode_message


def declared(encoding, text="é"):
    return f'<?xml version="1.0" encoding="{encoding}"?><a>{text}</a>'


def conversions(data, format="xml", encoding=None, charset=None, hint=False):
    """The different results for the stream when it is cut at any byte, or at every byte."""
    results = set()
    for pieces in [[data[:at], data[at:]] for at in range(len(data))] + [[bytes([byte]) for byte in data]]:
        transcoder = Transcoder(format, encoding, charset, charset_is_hint=hint)
        results.add(b"".join(map(transcoder.convert, pieces)) + transcoder.convert(b"", final=True))
    return results


def converted(*arguments, **options):
    [result] = conversions(*arguments, **options)
    return result


PLAIN = "<a>é</a>"
UTF8, LATIN = declared("UTF-8").encode(), declared("ISO-8859-1").encode("latin-1")
RULE = {
    "a mark": (PLAIN.encode("utf-16"), "cp1251", PLAIN.encode()),
    "a UTF-8 mark": (BOM + PLAIN.encode(), "cp1251", BOM + PLAIN.encode()),
    "a mark beats a declaration": (declared("ISO-8859-1").encode("utf-16"), None, UTF8),
    "UTF-16 with no mark": (PLAIN.encode("utf-16-be"), "cp1251", PLAIN.encode()),
    "a declaration": (LATIN, "cp1251", LATIN),
    "a declaration of UTF-8": (b"\n" + UTF8, "latin1", b"\n" + UTF8),
    "a declaration beats a wide charset": (UTF8, "utf-16", UTF8),
    "a declaration beats an unknown charset": (UTF8, "klingon", UTF8),
    "a charset": (b"<a>\xe9</a>", "cp1251", "<a>й</a>".encode()),
    "no encoding declared": (
        b"<?xml version='1.0'?><a>\xe9</a>",
        "l1",
        f"<?xml version='1.0'?>{PLAIN}".encode(),
    ),
    "a declaration in CDATA": (
        f"<a><![CDATA[{declared('koi8-r')}]]></a>".encode("latin-1"),
        "latin1",
        f"<a><![CDATA[{declared('koi8-r')}]]></a>".encode(),
    ),
    "ISO-2022-JP": ("<a>日本漆</a>".encode("iso-2022-jp"), "ISO-2022-JP", "<a>日本漆</a>".encode()),
    "Windows-31J": ("<a>①</a>".encode("cp932"), "csWindows31J", "<a>①</a>".encode()),
    "GBK": ("<a>模型中文</a>".encode("gbk"), "windows-936", "<a>模型中文</a>".encode()),
    "UTF-8": (PLAIN.encode(), None, PLAIN.encode()),
    "UTF-8 called ASCII": (PLAIN.encode(), "us-ascii", PLAIN.encode()),
}


@pytest.mark.parametrize(("data", "charset", "wanted"), RULE.values(), ids=RULE)
def test_messages_and_streams_follow_one_rule(data, charset, wanted):
    assert transcode_message(data, charset) == wanted
    assert converted(data, charset=charset) == wanted
    assert converted(data, charset=charset, hint=True) == wanted


def test_the_users_encoding_beats_all_but_a_byte_order_mark():
    assert converted(declared("koi8-r").encode("cp850"), encoding="cp850", charset="cp1251") == UTF8
    assert converted(PLAIN.encode("utf-32"), encoding="cp850") == PLAIN.encode()
    assert converted(PLAIN.encode("utf-16-be"), encoding="utf-16") == PLAIN.encode()


def test_a_later_message_may_declare_its_own_encoding():
    first = PLAIN.encode("latin-1")
    assert converted(first + UTF8, charset="latin1") == PLAIN.encode() + UTF8
    assert converted(first + LATIN + first, charset="latin1") == PLAIN.encode() + UTF8 + PLAIN.encode()


@pytest.mark.parametrize(
    ("data", "hinted", "trusted"),
    [
        (b"<a>\xc3\xa9</a>", "é", "Ã©"),
        (b"<a>\x80</a>", "€", "\x80"),
        (b"<a>\xc3\xa9 \xe9</a>", "Ã© é", "Ã© é"),
    ],
)
def test_only_a_hint_is_read_as_browsers_read_it(data, hinted, trusted):
    assert converted(data, charset="ISO-8859-1", hint=True).decode() == f"<a>{hinted}</a>"
    assert converted(data, charset="ISO-8859-1").decode() == f"<a>{trusted}</a>"


@pytest.mark.parametrize(("format", "charset"), [("text", "hex"), ("text", "utf-16"), ("mail", "latin1")])
def test_a_hint_that_is_no_help_is_ignored(format, charset):
    assert converted(b"caf\xe9", format, charset=charset, hint=True) == b"caf\xe9"


@pytest.mark.parametrize("data", [b"<a>\xc3\xa9</a>", b"\xe9\n", b'{"a": "\xe9"}'])
def test_a_hint_delays_no_whole_message(data):
    assert Transcoder("xml", None, "latin1", charset_is_hint=True).convert(data)[-1] == data[-1]


def test_an_unknown_charset_is_named():
    with pytest.raises(MessageError, match="the charset klingon is unknown"):
        transcode_message(b"<a>\xe9</a>", "klingon")
    with pytest.raises(LookupError, match="the charset klingon is unknown"):
        converted(b"<a/>", charset="klingon")


@pytest.mark.parametrize("codec", ["utf-8", "latin-1"])
def test_a_utf8_mark_beats_the_declaration_of_a_message_that_is_utf8(codec):
    engine = Engine()
    query = engine.add("a = é")
    assert list(engine.match(BOM + declared("ISO-8859-1").encode(codec))) == [query]


@pytest.mark.parametrize(
    ("content_type", "charset"),
    [('text/xml; Charset="KOI8-R"; a=b', "KOI8-R"), ("text/xml;charset=utf8", None), ("text/xml", None)],
)
def test_a_content_type_gives_a_charset_only_if_it_calls_for_conversion(content_type, charset):
    assert charset_in(content_type) == charset


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_file_is_the_same_from_every_editor(codec, end):
    assert decode_file(f"a = “Zürich”{end}\ufeffb = €{end}\x1a".encode(codec)) == "a = “Zürich”\nb = €\n"


@pytest.mark.parametrize("line", ["b = Москва".encode("cp1251"), "b = Zürich".encode("cp1252")])
def test_the_code_page_of_a_file_is_not_guessed_and_its_line_is_named(line):
    with pytest.raises(ValueError, match="line 2 is not UTF-8; save the file as UTF-8"):
        decode_file(b"a = 1\n" + line)


def test_no_stream_depends_on_where_the_reads_fall():
    chance = random.Random(1)
    parts = [
        b"<a>",
        b"\xe9",
        b"\xc3\xa9",
        b"\0",
        b"\n",
        b"<![CDATA[",
        b"]]>",
        b"\x1b$B",
        b"\x1b(1234567",
        BOM,
        b"\xff\xfe",
        UTF8,
        LATIN,
    ]
    for _ in range(400):
        data = b"".join(chance.choices(parts, k=chance.randint(1, 6)))
        charset = chance.choice([None, "latin1", "utf-16", "shift_jis", "iso-2022-jp"])
        encoding = chance.choice([None, None, "cp1251", "utf-16"])
        settings = chance.choice(["xml", "text"]), encoding, charset, chance.random() < 0.5
        assert len(conversions(data, *settings)) == 1, (data, settings)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_utf16_of_any_length_is_converted_and_a_lone_surrogate_stays_invalid(codec):
    chance = random.Random(2)
    for _ in range(30):
        text = "".join(chance.choices(["a", "<b>" * 6, "é", "日本", "😀", "\ufeff"], k=chance.randint(1, 12)))
        data = f"\ufeff{text}".encode(codec)
        assert converted(data) == text.encode()
        broken = converted(data + chance.choice("\ud83d\ude00").encode(codec, "surrogatepass") + data)
        assert re.fullmatch(f"{text}\ufffd+\ufeff{text}", broken.decode(errors="replace"))


@pytest.mark.parametrize("other", ["UTF-16", "l1", "UTF-8"])
def test_every_declaration_of_a_converted_stream_names_utf8(other):
    stream = declared("UTF-16", "?") * 2 + "<?xsl?>" + declared(other, "[?")
    wanted = declared("UTF-8", "?") * 2 + "<?xsl?>" + declared("UTF-8", "[?")
    assert converted(stream.encode("utf-16")) == wanted.encode()
