from email.message import EmailMessage

import pytest
from lxml import etree

from support.decoding import decode, decode_pieces, decoder_for, outline, spread

POSTMARK = "From a@example.com Thu Jan  1 00:00:00 2015\n"


def fields(data):
    [mail] = decode("a.eml", data)
    return {field.tag: field.text for field in etree.fromstring(mail)}


def short(body):
    return f"<mail><subject>s</subject><body>{body}</body></mail>"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_mailbox_gives_a_message_for_each_letter(end):
    box = f"{POSTMARK}Subject: s\n\n>From here\n\nFrom 10:30 on\n\n{POSTMARK}Subject: s\n\n<b>\n"
    assert decode("a.mbox", box.replace("\n", end)) == [
        short("From here&#10;&#10;From 10:30 on"),
        short("&lt;b&gt;"),
    ]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (b"=?utf-8?q?caf=C3=A9?= au\n lait", "café au lait"),
        (b"=?utf-8?b?Y2Fmww==?=\n =?utf-8?b?qQ==?=", "café"),
        (b"=?iso-8859-1?q?caf=E9_=80?= and =?koi8-r?b?xME=?=", "café € and да"),
        (b"=?nonsense?q?caf=E9?=", "café"),
        (b"caf\xc3\xa9", "café"),
        (b"caf\xe9", "café"),
    ],
)
def test_headers_are_decoded(written, read):
    assert fields(b"Subject: " + written + b"\n\n")["subject"] == read


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize("charset", ["utf-8", "koi8-r", "shift_jis"])
def test_the_body_is_what_a_reader_would_see(transfer, charset):
    letter = EmailMessage()
    letter["From"], letter["To"], letter["Date"] = "a@example.com", "b@example.com", "1 Jan 2015 10:00 +0100"
    letter.set_content("привет", charset=charset, cte=transfer)
    letter.add_alternative("<p>other</p>", subtype="html")
    letter.add_attachment("attached", filename="a.txt")
    assert fields(letter.as_bytes()) == {
        "from": "a@example.com",
        "to": "b@example.com",
        "date": "Thu, 01 Jan 2015 10:00:00 +0100",
        "body": "привет",
    }


def test_endless_parameters_do_not_hold_a_letter_up():
    data = b'Subject: s\nContent-Type: text/plain; charset=koi8-r; a="%s\n\n\xc4\xc1' % (b";" * 1_000_000)
    assert decode_pieces("a.eml", [data]) == [short("да")]


def test_a_letter_in_html_alone_gives_its_text():
    html = "<style>p {}</style><p>fl<b>our</b></p><p>&amp; sugar</p>"
    assert fields(f"Content-Type: text/html\n\n{html}")["body"] == "flour & sugar"


@pytest.mark.parametrize("bad", ["no header\n", "Subject: s\n\n" + "x\n" * 500, "Subject: \x1b\n"])
def test_a_bad_letter_takes_no_other_with_it(bad):
    box = f"{POSTMARK}{bad}\n{POSTMARK}Subject: s\n\nb\n"
    assert outline(decode("a.mbox", box, message_size=100)) == [1, short("b")]


def test_the_last_letter_of_a_followed_mailbox_does_not_wait_for_the_next():
    decoder = decoder_for("a.mbox")
    assert spread(decoder.feed(f"{POSTMARK}Subject: s\n\n".encode())) == [] and decoder.timeout is None
    assert spread(decoder.feed(b"b\n\n")) == [] and decoder.timeout
    assert spread(decoder.expire()) == [short("b")]
