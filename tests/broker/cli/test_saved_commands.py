"""`queries apply` and `destinations`, and the recipe that uses them."""

import json
import re
import shlex
from pathlib import Path

import pytest

from support.access import signed_in, token_of, users
from support.brokers import HOST, free_port, readings, wait_for
from support.mail import smtp_server
from support.programs import cli
from support.receivers import Hook
from support.saved import destinations, found, listed, save

DOCS = Path(__file__).parents[3] / "docs"
GOOD = '[queries.good]\nquery = "*"\n'


@pytest.fixture
def broker(keeper):
    return keeper(config="limits.saved_queries = 3\n" + destinations(ops="file:out", desk="file:desk"))


@pytest.fixture
def apply(broker, tmp_path):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "q.toml").write_bytes(text.encode(encoding))
        done = cli("queries", "apply", "q.toml", "--broker", broker.address, *options, cwd=tmp_path)
        assert done.returncode == (2 if done.stderr else 0)
        return (done.stdout + done.stderr).decode().splitlines()

    return run


def test_apply_makes_the_queries_equal_to_the_file_and_says_what_it_changed(broker, apply):
    peer = broker.connect()
    for name in ("same", "other", "gone"):
        save(peer, name, "n = 1", to="ops")
    broker.publish(readings(range(3)))
    file = """
        [queries]
        same = { query = "n = 1", to = "ops" }
        other = { query = "n = 1", to = ["ops", "desk"] }
        "is.new" = { query = "n > 0", sql = true, topic = "d*", from = 2020-01-01T00:00:00Z }
    """
    changes = ["removed gone", "changed other", "added is.new"]
    assert apply(file, "--dry-run") == [f"would have {change}" for change in changes]
    assert apply(file) == changes
    assert apply(file) == apply(file.replace("\n", "\r\n"), encoding="utf-16") == ["nothing to change"]
    assert listed(peer)["other"]["destinations"] == ["ops", "desk"]
    wait_for(lambda: found(peer, "is.new") == readings([1, 2]))
    assert json.loads(apply("[queries]", "--json")[0]) == {"name": "is.new", "change": "removed"}
    assert listed(peer) == {}


def test_the_manuals_file_applies(apply):
    page = (DOCS / "guides/notifications.md").read_text()
    assert apply(re.search(r"```toml\n(\[queries.*?)```", page, re.DOTALL)[1])[0] == "added dear"


def test_a_bad_file_changes_nothing_and_names_the_key_and_the_cause(broker, apply):
    save(peer := broker.connect(), "kept", "*")
    mistakes = {
        "": "there is no table headed [queries.NAME]",
        "[query.a]": "query: unknown key",
        "[[queries]]": "queries: expected tables",
        GOOD + "[queries.a]\nquery = n > 1": "need quotes",
        GOOD + "[queries.a]": "queries.a: object missing required field query",
        GOOD + '[queries.a]\nquery = "*"\nsql = "no"': "queries.a.sql: expected true or false",
        GOOD + '[queries.a]\nquery = "*"\ntoo = "ops"': "queries.a.too: unknown key; did you mean to?",
        GOOD + '[queries.a.b]\nquery = "*"': '[queries."a.b"]',
        GOOD + '[queries."a b"]\nquery = "*"': "queries.a b: syntax",
        GOOD + '[queries.a]\nquery = "n >"': "queries.a: syntax: ",
        GOOD + '[queries.a]\nquery = "*"\nto = "x"': "queries.a: not-found: there is no destination called x",
        GOOD + '[queries.a]\nquery = "*"\nfrom = "x"': "queries.a: syntax: from expects",
        "".join(GOOD.replace("good", name) for name in "abcd"): "limits.saved_queries is 3",
    }
    for text, cause in mistakes.items():
        [error] = apply(text)
        assert "q.toml: " in error and cause in error
    assert list(listed(peer)) == ["kept"]


def test_an_admins_file_leaves_other_users_queries_and_only_an_admin_may_test(keeper, tmp_path):
    grants = users(ann={"subscribe": ["*"]}, root={"subscribe": ["*"], "admin": True})
    broker = keeper(config=grants + destinations(ops="file:out"))
    save(ann := signed_in(broker, "ann"), "hers", "*")
    (file := tmp_path / "q.toml").write_text(GOOD)
    as_root = ("--broker", broker.address, "--user", "root")
    assert (
        cli("queries", "apply", file, *as_root, env={"SESHAT_TOKEN": token_of("root")}).stdout
        == b"added good\n"
    )
    assert list(listed(ann)) == ["hers"]
    assert ann.ask('CALL destinations.test {"name": "ops"}').startswith("-ERR denied")


def test_a_destination_is_tested_without_a_data_directory(serve, tmp_path):
    (tmp_path / "bad.xml").write_text("<a><b></a>")
    (tmp_path / "empty.xml").touch()
    with Hook() as hook:
        broker = serve(config=destinations(ops=hook.url, down=f"http://{HOST}:{free_port()}/a-secret"))

        def run(*words):
            done = cli("destinations", *words, "--broker", broker.address, cwd=tmp_path)
            return done.returncode, (done.stdout + done.stderr).decode()

        assert run("test", "ops") == run("test", "ops") == (0, "ops took the match\n")
        for words, cause in (
            (["down"], "down did not take the match: Connection refused\n"),
            (["other"], "this broker has ops, down"),
            (["ops", "bad.xml"], "bad.xml:1:"),
            (["ops", "empty.xml"], "no message"),
            (["ops", "missing.xml"], "No such file"),
        ):
            status, said = run("test", *words)
            assert status == 2 and cause in said
        assert run("list")[1].split() == ["NAME", "KIND", "FAILURE", "ops", "http", "-", "down", "http", "-"]
    assert len({post.headers["Seshat-Key"] for post in hook.posts}) == len(hook.posts) == 2


def test_the_recipe_sends_severe_alerts_to_chat_and_mail(serve):
    page = (DOCS / "guides/alerts.md").read_text()
    config, commands = re.search(r"```toml\n(data_dir[^`]*)```\s*```sh\n(.*?)```", page, re.DOTALL).groups()
    with Hook() as chat, smtp_server() as (address, mailbox):
        config = re.sub(r"\w+\.example:8080", f"{HOST}:{free_port()}", config)
        broker = serve(
            config=config.replace("https://chat.example", chat.url).replace("mail.example", address)
        )
        for command in commands.replace("\\\n", "").splitlines()[1:]:
            words = shlex.split(command, comments=True)[1:]
            assert cli(*words, "--broker", broker.address, cwd=DOCS / "samples").returncode == 0
        broker.publish([(DOCS / "samples/alerts.xml").read_bytes()] * 2, "alerts")
        peer = broker.connect()
        wait_for(lambda: listed(peer)["severe"]["delivered"] == 1)
    [(_, mail)], [tested, sent] = mailbox.mails, chat.bodies
    assert tested == sent and re.fullmatch(r"Severe: \w.+ \(\w.+\)", json.loads(sent)["text"])
    assert json.loads(sent)["text"].startswith(mail["Subject"])


def test_a_trial_names_the_placeholders_that_its_message_leaves_empty(serve, tmp_path):
    (tmp_path / "alert.xml").write_text("<alert><headline>Fog</headline></alert>")
    template = 'json = { a = "{headline} {headlin}", b = ["{headlin}", "{@@query} {area}"] }'
    with Hook() as hook:
        broker = serve(config=destinations(ops=hook.url) + template)
        done = cli("destinations", "test", "ops", "alert.xml", "--broker", broker.address, cwd=tmp_path)
    assert (done.returncode, hook.bodies) == (0, [b'{"a":"Fog ","b":["","test "]}'])
    assert b"no value for {headlin}, {area} in the template" in done.stderr
