import contextlib
import json
import os
import signal
import subprocess
from subprocess import PIPE

import pytest

from seshat.broker.cli.commands import publish
from seshat.filters.batch import Batch
from support.brokers import HOST, Relay, free_port, readings, wait_for
from support.programs import cli


def run(*args, **options):
    done = cli(*args, **options)
    return done.returncode, done.stdout, done.stderr.decode()


@contextlib.contextmanager
def running(*args):
    with subprocess.Popen(["seshat-broker", *args], stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def lines(messages):
    return b"".join(message + b"\n" for message in messages)


def test_publish_sends_files_in_order_and_names_what_is_rejected(serve, tmp_path):
    broker, good = serve(config="[limits]\nmessage_size = 500"), readings(range(20_000), size=100)
    subscriber = broker.subscriber("--topic feed *")
    (first := tmp_path / "first.xml").write_bytes(lines([good[0], b"<a></b></a>", *readings([0], size=500)]))
    (second := tmp_path / "second.xml").write_bytes(lines(good[1:]))
    status, output, errors = run("publish", "--broker", broker.address, "--topic", "feed", first, second)
    assert (status, output) == (2, b"")
    assert f"{first}:2: " in errors
    assert f"{first}:3: " in errors
    assert "not accepted: 2 of 20,002 messages" in errors
    assert subscriber.bodies(len(good)) == good


def test_publish_fails_when_the_broker_refuses_some(serve):
    broker = serve("--accept", "parity = odd")
    status, _, errors = run("publish", "--broker", broker.address, stdin=lines(readings(range(5))))
    assert status == 2
    assert "refused: " in errors
    assert "not accepted: 3 of 5 messages" in errors


def test_publish_passes_on_each_message_of_a_pipe_at_once(serve):
    broker = serve()
    subscriber = broker.subscriber("*")
    with running("publish", "--broker", broker.address) as process:
        for message in readings(range(3)):
            process.stdin.write(message)
            process.stdin.flush()
            assert subscriber.bodies(1) == [message]
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)


def test_publish_ends_at_the_first_loss_although_its_pipe_stays_open(serve):
    broker = serve()
    subscriber = broker.subscriber("*")
    with running("publish", "--broker", broker.address) as process:
        os.write(process.stdin.fileno(), b"<first/>")
        subscriber.receive(1)
        broker.kill()
        os.write(process.stdin.fileno(), b"<second/>")
        assert process.wait() == 2
        assert process.stderr.read().count(b"\n") == 1


def test_a_rate_spaces_messages_evenly_and_a_pause_earns_no_burst(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    def batches():
        yield Batch.of(readings(range(3)))
        clock.sleep(100)
        yield Batch.of(readings(range(3)))

    monkeypatch.setattr(publish, "time", clock := Clock())
    times = [clock.now for step in publish.paced(batches(), rate=2) for _ in step]
    assert times == pytest.approx([0, 0.5, 1, 101, 101.5, 102], abs=0.02)


def test_subscribe_prints_each_match_of_several_queries_once_across_a_cut(serve):
    broker, sent = serve(), readings(range(20))
    broker.publish(sent[:10])
    wanted = [sent[n] for n in range(20) if n % 2 or n < 3 or n == 18]
    queries = ["parity = odd", "n < 3, n = 18", "{(n = 1), (n = 2)}"]
    with Relay(broker.port) as relay:
        options = ["--broker", relay.address, "--from", "earliest", "--count", str(len(wanted) - 1)]
        with running("subscribe", *options, *queries) as process:
            assert process.stdout.read(len(lines(wanted[:7]))) == lines(wanted[:7])
            relay.cut()
            broker.publish(sent[10:])
            relay.mend()
            assert (process.stdout.read(), process.wait()) == (lines(wanted[7:-1]), 0)
            assert b"resumed at" in process.stderr.read()


def test_subscribe_reports_a_gap_and_goes_on_until_it_is_stopped(serve):
    broker = serve()
    broker.publish(readings([1]))
    with running(
        "subscribe", "--broker", broker.address, "--from", "5", "--sql", "n = 1", "n * 2 = 8"
    ) as process:
        assert process.stdout.readline() == lines(readings([1]))
        assert b"gap: messages from position 5 to" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)


def test_a_signal_ends_subscribe_although_nobody_reads_its_output(serve):
    broker = serve()
    broker.publish(readings([1], size=1 << 20))
    with running("subscribe", "--broker", broker.address, "--from", "earliest", "*") as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_a_closed_pipe_ends_subscribe_though_nothing_more_comes(serve):
    broker = serve()
    broker.publish([b"<a/>"])
    with running("subscribe", "--broker", broker.address, "--from", "earliest", "*") as process:
        assert process.stdout.readline() == b"<a/>\n"
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


def test_a_closed_pipe_ends_subscribe_quietly(serve):
    broker = serve()
    broker.publish(readings(range(10_000)))
    with running("subscribe", "--broker", broker.address, "--from", "earliest", "*") as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (["publish"], "Connection refused"),
        (["publish", "--topic", "a b"], "cannot name a topic"),
        (["subscribe", "a = 1", "b = 1) | (c = 1"], "b = 1) | (c = 1: column 6"),
        (["publish", "--rate", "1e-300"], "expected a number above 0"),
        (["publish", "--rate", "nan"], "expected a number above 0"),
        (["subscribe", "*", "--count", "-1"], "expected a whole number"),
        (["status", "--broker", "a:b"], "expected HOST:PORT"),
        (["status", "--user", "feed"], "SESHAT_TOKEN"),
        (["status", "--tls-ca", __file__], "holds no certificate"),
        (["status", "--tls-cert", __file__], "holds no certificate"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(args, told):
    status, output, errors = run(*args, "--broker", f"{HOST}:{free_port()}", env={"SESHAT_TOKEN": ""})
    assert (status, output, errors.count("\n")) == (2, b"", 1)
    assert told in errors


def test_status_shows_the_tree_and_the_log(serve):
    root = serve("--name", "top")
    middle = serve("--name", "middle", "--parent", root.address).connected()
    serve("--name", "leaf", "--parent", middle.address).connected().subscriber("n = 1", "parity = odd")
    wait_for(lambda: [leaf for leaf in root.stats()["children"][0]["children"] if leaf["subscriptions"] == 2])
    table = run("status", "--broker", root.address)[1].decode().splitlines()
    assert [row[:10].rstrip() for row in table[:4]] == ["BROKER", "top", "`- middle", "   `- leaf"]
    assert table[3].split()[3:] == ["2", "0", "0", "2", "0.0%", "0"]
    assert any(row.startswith("log       the last 0 s") for row in table)
    status = json.loads(run("status", "--broker", middle.address, "--json")[1])
    assert (status["parent"]["connected"], status["children"][0]["link"]["queries"]) == (True, 2)


@pytest.mark.parametrize("durable", [(), ("--durable", "job")])
def test_json_names_the_queries_of_a_file_that_each_message_matches(keeper, tmp_path, durable):
    broker = keeper()
    broker.publish(readings(range(4)))
    (file := tmp_path / "rules").write_text(
        "# odd ones\r\nparity = odd\r\n\r\nn > 2\r\nparity = odd", "utf-16"
    )
    options = ("--broker", broker.address, "--from", "earliest", "--json", "--count", 3, *durable)
    rows = [json.loads(line) for line in cli("subscribe", *options, "-f", file, "n = 0").stdout.splitlines()]
    assert [row["queries"] for row in rows] == [["n = 0"], ["parity = odd"], ["parity = odd", "n > 2"]]
    assert [row["message"].encode() for row in rows] == readings([0, 1, 3])


def test_a_file_may_hold_more_queries_than_fit_in_one(serve, tmp_path):
    broker = serve(config='limits.query_length = "1KiB"')
    broker.publish(readings([5, 1000, 999]))
    (file := tmp_path / "rules").write_text("".join(f"n = {n}\n" for n in range(1000)))
    done = cli("subscribe", "--broker", broker.address, "--from", "earliest", "--count", 2, "-f", file)
    assert done.stdout.splitlines() == readings([5, 999])


@pytest.mark.parametrize("options", [(), ("--json",), ("--group", "g")])
def test_a_bad_query_in_a_file_is_named_by_its_line(serve, tmp_path, options):
    (file := tmp_path / "rules").write_text("a = 1\n\nb =\n")
    done = cli("subscribe", "--broker", serve().address, "-f", file, *options)
    assert (done.returncode, f"syntax: {file}:3: column".encode() in done.stderr) == (2, True)
    file.write_text("# nothing\n")
    assert b"give a query" in cli("subscribe", "-f", file).stderr


def test_publish_says_when_a_files_name_turns_its_json_into_xml(serve, tmp_path):
    broker = serve()
    (file := tmp_path / "events.json").write_text('{"a": 1}')
    status, _, errors = run("publish", "--broker", broker.address, file)
    assert status == 0 and "events.json is converted to XML because of its name; --format json" in errors
    for chosen in ("json", "jsonl"):
        assert run("publish", "--broker", broker.address, "--format", chosen, file) == (0, b"", "")


def test_a_command_says_what_to_check_when_no_broker_answers(serve):
    assert "start one with `seshat-broker serve`" in run("status", "--broker", f"{HOST}:{free_port()}")[2]
    serve("--http", http := f"{HOST}:{free_port()}")
    assert "port for HTTP" in run("status", "--broker", http)[2]
