"""The commands `work`, `subscribe --group` and `groups`."""

import json
import subprocess

import pytest

from support.brokers import readings, wait_for
from support.groups import arrived, attempts, await_counts
from support.programs import cli


def work(broker, *args):
    return "work", "--broker", broker.address, "--group", "g", "--from", "earliest", *map(str, args)


def test_the_command_gets_each_message_and_no_shell_does(serve, tmp_path):
    broker, odd = serve(), b"<a>$(touch made) `touch made`; touch made</a>"
    last = broker.publish([odd, *readings([1])], "jobs")["position"]
    script = 'echo "$SESHAT_TOPIC $SESHAT_POSITION $SESHAT_ATTEMPT $0"; cat'
    done = cli(*work(broker, "--count", 2, "*", "--", "sh", "-c", script, "$HOME"), cwd=tmp_path)
    expected = [b"jobs %d 1 $HOME" % (last - 1), odd, b"jobs %d 1 $HOME" % last, *readings([1])]
    assert (done.returncode, done.stdout.splitlines()) == (0, expected)
    assert not (tmp_path / "made").exists()
    await_counts(broker, waiting=0, dead=0)


def test_the_command_can_be_given_selected_fields_of_several_topics(serve):
    broker = serve()
    for number, topic in enumerate("abc"):
        broker.publish(readings([number]), topic)
    done = cli(*work(broker, "--topic", "a", "--topic", "c", "--select", "n", "--count", 2, "*", "--", "cat"))
    assert done.stdout == b'{"n":"0"}\n{"n":"2"}\n'


def test_a_command_that_fails_is_tried_again_and_then_the_message_is_dead(serve):
    broker = serve()
    broker.publish(readings([0], size=300_000))  # more than a pipe takes, and the command does not read it
    done = cli(*work(broker, "--attempts", 2, "--count", 2, "*", "--", "sh", "-c", "exit 3"))
    assert done.stderr.decode().count("the command ended with exit status 3") == 2
    await_counts(broker, waiting=0, dead=1)


def test_jobs_run_at_the_same_time(serve, tmp_path):
    broker = serve()
    broker.publish(readings(range(3)))
    meet = "touch here.$SESHAT_POSITION; until [ $(ls here.* | wc -l) = 3 ]; do sleep 0.01; done"
    assert (
        cli(*work(broker, "--jobs", 3, "--count", 3, "*", "--", "sh", "-c", meet), cwd=tmp_path).returncode
        == 0
    )
    await_counts(broker, waiting=0)


@pytest.mark.parametrize("script", [None, "#!/no/such/interpreter\n"])
def test_a_command_that_cannot_be_started_stops_the_worker_and_the_message_is_kept(serve, tmp_path, script):
    broker, command = serve(), tmp_path / "command"
    if script:
        command.write_text(script)
        command.chmod(0o755)
    broker.publish(readings([0]))
    done = cli(*work(broker, "--attempts", 1, "*", "--", command))
    assert (done.returncode, f"{command} cannot be started" in done.stderr.decode()) == (2, True)
    assert broker.subscriber("--group g *").bodies(1) == readings([0])


def test_on_sigterm_the_running_command_is_finished_and_acknowledged(serve, tmp_path):
    broker = serve()
    broker.publish(readings(range(2)))
    script = "touch started; until [ -e go ]; do sleep 0.01; done"
    with subprocess.Popen(
        ["seshat-broker", *work(broker, "*", "--", "sh", "-c", script)], cwd=tmp_path
    ) as worker:
        wait_for((tmp_path / "started").exists)
        worker.terminate()
        (tmp_path / "go").touch()
    assert worker.returncode == 0
    assert [each.body for each in broker.subscriber("--group g *").receive(1)] == readings([1])


def test_runs_of_subscribe_take_turns_at_a_group_and_give_nothing_up(serve):
    broker = serve()
    broker.publish(readings(range(5)))
    command = "subscribe", "--broker", broker.address, "--group", "g", "--from", "earliest", "--attempts", 1
    printed = [
        cli(*command, *more, "--count", 2, "*").stdout.splitlines() for more in (["--prefetch", 9], [])
    ]
    assert printed == [readings([0, 1]), readings([2, 3])]
    assert [body for body, _ in attempts(arrived(broker.subscriber("--group g *")))] == readings([4])


def test_groups_are_listed_and_removed(serve):
    broker = serve()
    broker.subscriber("--group g --topic t --prefetch 2 --select n n > 0")
    broker.publish(readings(range(6)), "t")

    def groups(*args):
        return cli("groups", *args, "--broker", broker.address)

    assert groups("list").stdout.decode().splitlines() == [
        "NAME  MEMBERS  WAITING  UNACKNOWLEDGED  DEAD  QUERY",
        "g     1        3        2               0     --select n --topic t n > 0",
    ]
    assert json.loads(groups("list", "--json").stdout)["waiting"] == 3
    assert groups("remove", "g").returncode == 0
    again = groups("remove", "g")
    assert (again.returncode, b"there is no group called g" in again.stderr) == (2, True)
