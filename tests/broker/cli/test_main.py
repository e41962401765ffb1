import subprocess

import pytest

from seshat.broker.cli.main import COMMANDS, commands
from support.programs import cli


@pytest.mark.parametrize(("line", "word"), [("fil", "filter"), ("serve --quar", "--quarantine")])
def test_the_shell_completes_commands_and_flags(line, word):
    words = {"COMP_WORDS": f"seshat-broker {line}", "COMP_CWORD": str(len(line.split()))}
    done = cli(env={"_SESHAT_BROKER_COMPLETE": "bash_complete", **words})
    assert done.stdout.decode().split() == [f"plain,{word}"]


def test_the_help_describes_every_command_in_a_whole_line():
    listing = cli("--help").stdout.decode().partition("Commands:\n")[2].splitlines()
    own = [[name, commands.get_command(None, name).get_short_help_str(200)] for name in COMMANDS]
    assert [line.split(maxsplit=1) for line in listing] == own


def test_the_help_imports_no_command():
    imported = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert b"seshat.broker.cli.main" in imported and b"seshat.filters" not in imported


def test_what_the_locale_cannot_show_is_escaped():
    done = cli("fields", stdin="<city>Łódź</city>".encode(), env={"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, done.stdout.split()[-1]) == (0, b"\\u0141\xf3d\\u017a")


def test_a_count_may_be_larger_than_any_stream():
    done = cli("explain", "--limit", 10**30, "a = 1", stdin=b"<a>1</a>")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, b"message 1 matches")


def test_a_command_may_be_started_with_its_output_closed():
    done = subprocess.run("seshat-broker generate --count 1 >&-", shell=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_option_that_takes_one_value_says_when_it_is_given_several():
    done = cli("filter", "-e", "x", "-e", "x", "--sql", "--sql", "--split", "a", "--split=b", stdin=b"")
    assert b"--split takes one value and was given 2; only the last counts" in done.stderr
    assert done.stderr.count(b"takes one value") == 1
    done = cli("filter", "-e", "*", "--split", "a", "--split", "b", stdin=b"<a><b/></a>")
    assert (done.returncode, done.stdout) == (0, b"<b/>\n")
    assert b"--owner takes one value" in cli("durable", "list", "--owner=a", "--owner=b", "--help").stderr
