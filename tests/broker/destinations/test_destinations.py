import json
import random
import resource
import socket
import sqlite3
import ssl
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from seshat.broker.common.errors import ConfigError
from seshat.broker.destinations import Match, webhook
from support.access import Authority, reload
from support.brokers import HOST, free_port, in_thread, readings, wait_for
from support.mail import smtp_server
from support.receivers import SECRET, Hook, connect_postgres, postgres
from support.saved import destinations, listed, save

AWKWARD = "<m>é'); DROP TABLE seshat_matches; -- %s :key\r\nBcc: other@example.org\r\n.\r\n</m>"
LATIN = '<?xml version="1.0" encoding="ISO-8859-1"?><m>é</m>'


def match(position=1, message=AWKWARD.encode()):  # noqa: B008
    return Match("ann", "größe", "log", position, 86_400.5, "quotes", message)


def test_a_webhook_gets_the_published_bytes_and_the_key(make):
    with Hook() as hook:
        body = LATIN.encode("latin-1")
        assert make(f"{hook.url}/in?a=b", token_env="SECRET")(match(7, body)) == "sent"
        assert make(hook.url.replace("//", "//ann@"), password_env="SECRET")(match()) == "sent"
    first, second = hook.posts
    assert (first.path, first.body) == ("/in?a=b", body)
    assert first.headers["Idempotency-Key"] == first.headers["Seshat-Key"] == "log:7:ann/gr%C3%B6%C3%9Fe"
    assert first.headers["Authorization"] == f"Bearer {SECRET}"
    assert second.headers["Authorization"] == "Basic YW5uOmFuLWV4YW1wbGUtc2VjcmV0"


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        *((status, "refused") for status in (400, 413, 422)),
        *((status, "failed") for status in (301, 307, 401, 403, 404, 405, 409, 410, 429, 599)),
    ],
)
def test_a_webhooks_status_says_whether_to_try_again(make, status, verdict):
    with Hook() as hook:
        hook.status = lambda post: status
        assert make(hook.url)(match()).startswith(f"{verdict}: HTTP {status}")
    assert len(hook.posts) == 1


def test_a_signed_url_is_sent_as_written_and_a_long_header_is_no_failure(make):
    signed = "/a%2Fb/../%7Ec?cred=AK%2f2026&t=12%3A00+x"
    with Hook() as hook:
        hook.headers = {"Content-Security-Policy": "x" * 9000}
        assert make(hook.url + signed)(match()) == "sent"
    assert hook.posts[0].path == signed


def test_a_conflict_becomes_a_refusal_once_it_has_lasted_for_one_match(make, monkeypatch):
    with Hook() as hook:
        hook.status, send = lambda post: 409, make(hook.url)
        monkeypatch.setattr(webhook, "CONFLICT_TIMEOUT", 0.2)
        assert send(match(1)) == "failed: HTTP 409 Conflict"
        wait_for(lambda: send(match(1)) == "refused: HTTP 409 Conflict")
        assert send(match(2)) == "failed: HTTP 409 Conflict"


@pytest.mark.parametrize("status", [413, 503])
def test_the_next_attempt_waits_for_retry_after(keeper, status):
    with Hook() as hook:
        times = []
        hook.headers = {"Retry-After": "2"}
        hook.status = lambda post: times.append(time.monotonic()) or (status if len(times) == 1 else 200)
        broker = keeper(config=destinations(ops=hook.url))
        save(peer := broker.connect(), "all", "*", to="ops")
        broker.publish([b"<a/>"])
        wait_for(lambda: listed(peer)["all"]["delivered"])
    assert times[1] - times[0] >= 1.9


def test_a_webhook_that_is_down_or_mute_is_told_without_its_secret_url(make, monkeypatch):
    port = free_port()
    monkeypatch.setenv("URL", f"http://{HOST}:{port}/{SECRET}")
    send = make(url_env="URL", timeout="50ms")
    assert send(match()) == "failed: Connection refused"
    with socket.create_server((HOST, port)):
        assert send(match()) == "failed: no answer within 0.05 s"


def test_an_answer_that_is_not_http_is_told_without_the_url(make):
    def answer():
        with server.accept()[0] as connection:
            connection.sendall(b"220 " + connection.recv(9999))

    with socket.create_server((HOST, 0)) as server:
        in_thread(answer)
        outcome = make(f"http://{HOST}:{server.getsockname()[1]}/{SECRET}")(match())
    assert outcome.startswith("failed: the request failed") and SECRET not in outcome


def test_a_webhooks_certificate_is_checked(make, tmp_path):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(Authority(tmp_path).issue("hook"))
    with Hook(tls=context) as hook:
        assert "certificate" in make(hook.url)(match())
        assert make(hook.url, ca="ca.pem")(match()) == "sent"
    assert len(hook.posts) == 1


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_mail_goes_out_after_starttls_and_a_login(make, tmp_path):
    authority = Authority(tmp_path)
    with smtp_server(authority) as (address, mailbox):
        url = f"smtp://ann@{address}?to=a+b@example.org,c@example.org&from=broker@example.org"
        assert make(url, password_env="SECRET", ca="ca.pem")(match()) == "sent"
        assert "certificate" in make(url, password_env="SECRET")(match())
        assert make(url, password_env="PATH", ca="ca.pem")(match()).startswith("failed: SMTP 535")
        gone = make(f"smtp://ann@{address}?to=gone@example.org", password_env="SECRET", ca="ca.pem")
        assert gone(match()) == "refused: SMTP 550 unknown to ***"
    [(recipients, mail)] = mailbox.mails
    assert recipients == ["a+b@example.org", "c@example.org"]
    assert (mail["Subject"], mail["Seshat-Key"], mail["Bcc"]) == (
        "[seshat] größe matched on quotes",
        match().key,
        None,
    )
    assert mail.get_content().splitlines() == AWKWARD.splitlines()


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_smtps_speaks_tls_from_the_start_and_checks_the_certificate(make, tmp_path):
    with smtp_server(Authority(tmp_path), wrapped=True) as (address, mailbox):
        url = f"smtps://ann@{address}?to=a@example.org"
        assert make(url, password_env="SECRET", ca="ca.pem")(match()) == "sent"
        assert "certificate" in make(url, password_env="SECRET")(match())
        assert make(url, password_env="PATH", ca="ca.pem")(match()).startswith("failed: SMTP 535")
    assert [mail["Seshat-Key"] for _, mail in mailbox.mails] == [match().key]


def test_no_password_goes_in_the_clear(make):
    with smtp_server() as (address, _):
        assert "STARTTLS" in make(f"smtp://ann@{address}?to=a@example.org", password_env="SECRET")(match())


@pytest.mark.parametrize("text", ["x" * 500, "é" + " word" * 600, "語" * 500], ids=["ascii", "latin", "cjk"])
def test_encoded_lines_have_76_characters_at_most(make, text):
    long = match(1, f"<m>{text}</m>".encode())._replace(query="größe" * 20)
    with smtp_server() as (address, mailbox):
        assert make(f"smtp://{address}?to=a@example.org")(long) == "sent"
    [raw], [(_, mail)] = mailbox.raw, mailbox.mails
    assert max(map(len, raw[raw.index(b"Subject:") :].splitlines())) <= 76
    assert mailbox.received_by("a") == [long.message] and long.query in mail["Subject"]
    assert f"Seshat-Key: {long.key}\r\n".encode() in raw


def counts(peer):
    return tuple(listed(peer)["all"][name] for name in ("waiting", "delivered", "refused"))


@pytest.mark.parametrize(("others", "at_last"), [("", (0, 4, 0)), (",gone@example.org", (0, 0, 4))])
def test_a_deferred_recipient_delays_nobody_and_gets_everything_later_even_after_a_restart(
    keeper, tmp_path, others, at_last
):
    with smtp_server() as (address, mailbox):
        broker = keeper(
            config=destinations(ops=f"smtp://{address}?to=a@example.org,full@example.org{others}")
        )
        save(peer := broker.connect(), "all", "*", to="ops")
        broker.publish(readings(range(3)))
        wait_for(lambda: len(mailbox.mails) == 3 and listed(peer)["all"]["failure"] == "SMTP 452 full")
        assert counts(peer) == (3, 0, 0)
        with closing(sqlite3.connect(tmp_path / "state/saved.sqlite")) as sql:
            # A mail that is not yet stored as sent would rightly come again after the kill.
            wait_for(lambda: not sql.execute("SELECT 1 FROM outbox WHERE destination = 'ops'").fetchall())
        broker.kill()
        broker.start().publish(readings([3]))
        wait_for(lambda: len(mailbox.mails) == 4)
        del mailbox.replies["full"]
        peer = broker.connect()
        wait_for(lambda: counts(peer) == at_last)
    assert mailbox.received_by("a") == mailbox.received_by("full") == readings(range(4))


def test_a_deferred_recipient_that_is_then_turned_down_is_a_refusal(keeper):
    with smtp_server() as (address, mailbox):
        broker = keeper(config=destinations(ops=f"smtp://{address}?to=a@example.org,full@example.org"))
        save(peer := broker.connect(), "all", "*", to="ops")
        broker.publish(readings(range(2)))
        wait_for(lambda: len(mailbox.mails) == 2)
        mailbox.replies["full"] = "550 closed"
        wait_for(lambda: counts(peer) == (0, 0, 2))
    assert mailbox.received_by("a") == readings(range(2))


def test_what_waits_for_a_recipient_that_is_removed_is_a_refusal(keeper):
    with smtp_server() as (address, mailbox):
        broker = keeper(config=destinations(ops=f"smtp://{address}?to=a@example.org,full@example.org"))
        save(peer := broker.connect(), "all", "*", to="ops")
        broker.publish(readings(range(2)))
        wait_for(lambda: len(mailbox.mails) == 2)
        reload(broker, destinations(ops=f"smtp://{address}?to=a@example.org"))
        wait_for(lambda: counts(peer) == (0, 0, 2))
    assert "no longer a recipient" in listed(peer)["all"]["last_refusal"]["reason"]
    assert mailbox.received_by("a") == readings(range(2))


def test_mail_that_no_recipient_takes_is_kept(keeper):
    with smtp_server() as (address, mailbox):
        broker = keeper(config=destinations(ops=f"smtp://{address}?to=gone@example.org"))
        save(peer := broker.connect(), "all", "*", to="ops")
        broker.publish([b"<a/>"])
        assert wait_for(lambda: listed(peer)["all"]["failure"]).startswith("SMTP 550")
        mailbox.replies.clear()
        wait_for(lambda: counts(peer) == (0, 1, 0))


def test_mail_is_given_up_only_for_a_fault_of_its_own(make):
    with smtp_server() as (address, mailbox):
        url = f"smtp://{address}?to=a@example.org"
        assert make(f"{url}&from=other@example.org")(match()) == "failed: SMTP 553 not yours"
        assert make(f"{url}&from=bulky@example.org")(match()) == "refused: SMTP 552 too large"
        assert make(url)(match(1, b"<spam/>")) == "refused: SMTP 554 not wanted"
    assert mailbox.mails == []


def test_a_file_gets_whole_messages_after_a_crash_and_a_full_disk(make, tmp_path):
    (file := tmp_path / "out.xml").write_bytes(b"<torn")
    send, limits = make("file:out.xml"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        outcome = send(match())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome == "failed: File too large"
    assert send(match(1, b"<a/>"), match(2, b"<b/>")) == "sent"
    assert file.read_bytes() == b"<torn\n<a/>\n<b/>\n"


def test_a_jsonl_file_has_the_key_and_the_message_as_text(make, tmp_path):
    make("file:out.jsonl")(match(1, LATIN.encode("latin-1")))
    line = json.loads((tmp_path / "out.jsonl").read_bytes())
    assert (line["key"], line["time"]) == (match().key, "1970-01-02T00:00:00.500Z")
    assert line["message"] == LATIN.replace("ISO-8859-1", "UTF-8")


def check_table(send, connection):
    assert (send(match(1), match(2)), send(match(2), match(3))) == ("sent", "sent")
    rows = connection.execute("SELECT owner, query, position, message FROM caught ORDER BY position")
    assert rows.fetchall() == [("ann", "größe", position, AWKWARD) for position in (1, 2, 3)]
    connection.execute("DELETE FROM caught WHERE position > 1")
    connection.execute("CREATE UNIQUE INDEX once ON caught (message)")
    assert send(match(4, b"<new/>"), match(5)).startswith("refused")
    assert connection.execute("SELECT count(*) FROM caught").fetchone() == (1,)
    assert [send(match(at, b"<m%d/>" % at)._replace(event="left")) for at in (6, 7)] == ["sent"] * 2
    events = connection.execute("SELECT event FROM caught ORDER BY position").fetchall()
    assert events == [("match",), ("left",), ("left",)]


def test_sqlite_keeps_text_as_text_and_drops_repeats(make, tmp_path):
    with closing(sqlite3.connect(tmp_path / "out.db", isolation_level=None)) as connection:
        check_table(make("sqlite:///out.db?table=caught"), connection)
    (tmp_path / "notes.txt").write_text("not a database" * 100)
    assert make(f"sqlite:///{tmp_path}/notes.txt")(match()) == "failed: file is not a database"


def test_postgresql_keeps_text_as_text_and_drops_repeats(make):
    with postgres(SECRET) as port, connect_postgres(port, SECRET) as connection:
        url = f"postgresql://seshat@{HOST}:{port}/postgres?table=caught"
        send = make(url, password_env="SECRET")
        check_table(send, connection)
        wrong = make(url.replace("@", ":not-the-secret@"))(match())
    assert wrong.startswith("failed") and "password authentication failed" in wrong
    assert send(match()).startswith("failed")


@pytest.fixture(scope="module")
def port():
    with postgres(SECRET) as port:
        yield port


@pytest.fixture
def database(port, make):
    """A connection to a database whose table has the first match."""
    with connect_postgres(port, SECRET) as connection:
        connection.execute("DROP TABLE IF EXISTS seshat_matches")
        assert make(f"postgresql://seshat:{SECRET}@{HOST}:{port}/postgres")(match(1)) == "sent"
        yield connection


@pytest.mark.parametrize("deferred", ["", "INITIALLY DEFERRED"])
@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("RAISE 'not wanted'", "refused: not wanted"),
        ("RAISE 'not wanted' USING ERRCODE = 'U0001'", "refused: not wanted"),
        ("RAISE insufficient_privilege", "refused"),
        ("RAISE unique_violation", "refused"),
        ("ASSERT false", "refused"),
        ("RAISE serialization_failure", "failed"),
        ("PERFORM FROM no_such_table", "failed"),
    ],
)
def test_a_trigger_can_refuse_a_row(make, port, database, deferred, statement, verdict):
    database.execute(
        f"""
        CREATE OR REPLACE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN IF NEW.position = 2 THEN {statement}; END IF; RETURN NEW; END $$;
        CREATE CONSTRAINT TRIGGER guard AFTER INSERT ON seshat_matches {deferred}
        FOR EACH ROW EXECUTE FUNCTION guard()
        """
    )
    send = make(f"postgresql://seshat:{SECRET}@{HOST}:{port}/postgres")
    assert send(match(3), match(2)).startswith(verdict)
    assert database.execute("SELECT count(*) FROM seshat_matches").fetchone() == (1,)
    assert send(match(3)) == "sent"


@pytest.mark.parametrize("size", [2000, 20_000])
def test_a_row_too_large_for_an_index_is_refused(make, port, database, size):
    database.execute("CREATE INDEX ON seshat_matches (message)")
    large = match(2, f"<m>{random.Random(1).randbytes(size).hex()}</m>".encode())
    assert make(f"postgresql://seshat:{SECRET}@{HOST}:{port}/postgres")(large).startswith(
        "refused: index row"
    )


def test_a_role_needs_only_insert_and_without_it_nothing_is_given_up(make, port, database):
    database.execute(f"REVOKE CREATE ON SCHEMA public FROM public; CREATE USER writer PASSWORD '{SECRET}'")
    send = make(f"postgresql://writer@{HOST}:{port}/postgres", password_env="SECRET")
    assert send(match(2)).startswith("failed: permission denied")
    database.execute("GRANT INSERT ON seshat_matches TO writer")
    assert send(match(1), match(2)) == "sent"
    rows = database.execute("SELECT position, extract(epoch FROM time) FROM seshat_matches ORDER BY 1")
    assert rows.fetchall() == [(1, 86_400.5), (2, 86_400.5)]


@pytest.mark.parametrize(
    "hosts",
    [
        "{host}:{down},{host}:{port}/postgres",
        "[::1]:{down},{host}:{port}/postgres?sslmode=prefer",
        "/postgres?host={host}:{down}&host={host}:{port}",
        "{host},{host}/postgres?port={down},{port}",
    ],
)
def test_of_several_hosts_one_that_answers_is_used(make, port, database, hosts):
    url = "postgresql://seshat@" + hosts.format(host=HOST, port=port, down=free_port())
    assert make(url, password_env="SECRET")(match(2)) == "sent"
    assert database.execute("SELECT count(*) FROM seshat_matches").fetchone() == (2,)


def test_a_missing_extra_is_named(make, monkeypatch):
    monkeypatch.delitem(sys.modules, "seshat.broker.destinations.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(
        ConfigError, match=r"^destinations.ops.url: .*pip install 'seshat-broker\[postgres\]'$"
    ):
        make(f"postgresql://{HOST}/db")


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({}, "either url or url_env"),
        ({"url_env": "UNSET"}, "UNSET is not set"),
        ({"url_env": "SECRET"}, "expected a URL"),
        ({"url": "topic:two words"}, "expected a topic's name"),
        ({"url": "topic://hits"}, "expected a topic's name"),
        ({"url": f"ftp://{HOST}/{SECRET}"}, "url: expected one that starts with"),
        ({"url": f"https://{HOST}", "ca": Path(__file__)}, "holds no certificate"),
        ({"url": f"smtp://{HOST}"}, "expected mail addresses"),
        ({"url": f"smtp://{HOST}?to=a@example.org%0D%0ABcc:b@example.org"}, "expected mail addresses"),
        ({"url": f"smtp://{HOST}?too=a@example.org"}, "unknown option"),
        ({"url": f"smtp://ann@{HOST}?to=a@example.org"}, "password_env"),
        ({"url": "sqlite:///out.db?table=a;b"}, "table is a name"),
        ({"url": "sqlite://out.db"}, "sqlite:///"),
        ({"url": f"smtp://{HOST}?to=a@example.org", "token_env": "SECRET"}, "token_env: is not for"),
        ({"url": "file:out.xml", "password_env": "SECRET"}, "password_env: is not for"),
        ({"url": f"http://{HOST}", "ca": "ca.pem"}, "ca: is not for"),
        ({"url": "file:."}, "not a plain file"),
    ],
)
def test_a_bad_setting_is_named(make, keys, named):
    with pytest.raises(ConfigError, match=f"^destinations.ops.*{named}") as caught:
        make(**keys)
    assert SECRET not in str(caught.value)
