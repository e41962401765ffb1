import json
import re
from base64 import b64encode
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.broker.common.errors import ConfigError
from seshat.broker.destinations import Match
from seshat.broker.destinations.template import JsonTemplate, MatchValues, Template
from support.mail import smtp_server
from support.receivers import Hook

EVENT = b"""<e id="7"><d n="a"/><d n="{b}"> two </d><d n="c">three</d><p><q>in</q>side</p></e>"""


def match(message=EVENT):
    return Match("ann", "dear", "log", 42, 86_400.5, "quotes", message)


def noting(text):
    return match(f"<m><note>{escape(text, {chr(13): '&#13;'})}</note></m>".encode())


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{id}, {@id}, { /e/@id }", "7, 7, 7"),
        ("{d} {d[n = c]} {d[@n = '{b}']} {p}", "two three two inside"),
        ("[{missing}]", "[]"),
        ("{@@query} {@@topic} {@@position} {@@event}", "dear quotes 42 match"),
        ("{{id}} {{{id}}} {{ } it's", "{id} {7} { } it's"),
    ],
)
def test_placeholders_are_filled_in(template, text):
    assert Template("text", template, False).fill(MatchValues(match(), False)) == text


@given(st.text(st.sampled_from('"\\{}[],:\n\té😀 ') | st.sampled_from("note@")))
def test_no_value_breaks_the_json_or_is_filled_in_again(text):
    template = JsonTemplate("json", {"{note}": ["<{note}>", {"n": 1, "ok": True}]}, False)
    filled = template.fill(MatchValues(noting(f"{{note}}{text}."), False))
    assert json.loads(filled) == {"{note}": [f"<{{note}}{text}.>", {"n": 1, "ok": True}]}


@pytest.mark.parametrize(
    ("url", "keys", "error"),
    [
        ("file:out", {"text": "a {b"}, "ops.text: the { at character 3 is not closed"),
        ("file:out", {"text": "{}"}, "ops.text: {} is not a field"),
        ("file:out", {"text": "{a & EXISTS b}"}, "ops.text: {a & EXISTS b} is not a field"),
        ("file:out", {"text": '{"a": 1}'}, "write {{ for a brace"),
        ("file:out", {"json": {"a": [0, {"b": "{@@who}"}]}}, "ops.json.a[1].b: {@@who} is unknown"),
        ("file:out", {"json": "{a}"}, "ops.json: expected a table"),
        ("file:out", {"text": "a", "json": {"a": "b"}}, "expected text or json, not both"),
        ("file:out", {"subject": "a"}, "ops.subject: is not for a file: URL"),
        ("sqlite:///out", {"text": "a"}, "ops.text: is not for a sqlite: URL"),
    ],
)
def test_a_bad_template_is_refused_with_its_key(make, url, keys, error):
    with pytest.raises(ConfigError, match=re.escape(error)):
        make(url, **keys)


def test_a_webhook_gets_text_or_json(make):
    with Hook() as hook:
        assert make(hook.url, text="né {d}")(match()) == make(hook.url, json={"a": "{d}"})(match()) == "sent"
    assert [(post.headers["Content-Type"], post.body.decode()) for post in hook.posts] == [
        ("text/plain; charset=utf-8", "né two"),
        ("application/json", '{"a":"two"}'),
    ]


@pytest.mark.parametrize(
    ("keys", "written"),
    [
        ({"text": "> {note}"}, "> a b\n"),
        ({"text": "> {note}\n"}, "> a b\n"),
        ({"text": ">\n{note}"}, ">\na\nb\n"),
        ({"json": {"note": "{note}"}}, '{"note":"a\\nb"}\n'),
    ],
)
def test_a_value_adds_no_line_to_a_file_of_one_match_a_line(make, tmp_path, keys, written):
    assert make("file:out.txt", **keys)(noting("a\nb"), noting("a\nb")) == "sent"
    assert (tmp_path / "out.txt").read_text() == 2 * written


def test_a_jsonl_file_stays_json_with_a_text(make, tmp_path):
    make("file:out.jsonl", text="{note}")(noting('"'))
    assert json.loads((tmp_path / "out.jsonl").read_text())["text"] == '"'


def test_a_mail_has_the_subject_and_the_text_and_the_message_attached(make):
    latin = '<?xml version="1.0" encoding="ISO-8859-1"?><m><a>é</a><b>one\n.\ntwo</b></m>'.encode("latin-1")
    with smtp_server() as (address, mailbox):
        assert make(f"smtp://{address}?to=a@example.org", subject="{a}!", text="{b}")(match(latin)) == "sent"
    [(_, mail)] = mailbox.mails
    [attached] = mail.iter_attachments()
    assert (mail["Subject"], mail.get_body().get_content().split()) == ("é!", ["one", ".", "two"])
    assert (attached.get_filename(), attached.get_content()) == ("42.xml", latin)


ENCODED_BREAK = f"=?utf-8?b?{b64encode(bytes([120, 13, 10]) + b'Bcc: b@example.org').decode()}?="


@pytest.mark.parametrize(
    ("value", "subject"),
    [
        ("a\r\nBcc: b@example.org\n\nbody", "a Bcc: b@example.org body"),
        ("a\u2028b\x85c", "a b c"),
        (ENCODED_BREAK, ENCODED_BREAK),
        ("x" * 5000, "x" * 250),
        ("", ""),
    ],
    ids=["line breaks", "other breaks", "encoded word", "long", "empty"],
)
def test_no_value_adds_a_header_to_a_mail(make, value, subject):
    with smtp_server() as (address, mailbox):
        assert make(f"smtp://{address}?to=a@example.org", subject="{note}")(noting(value)) == "sent"
    [(recipients, mail)] = mailbox.mails
    assert (recipients, mail["Bcc"], mail["Subject"].strip()) == (["a@example.org"], None, subject)
    assert mail.get_content_type() == "text/plain"
