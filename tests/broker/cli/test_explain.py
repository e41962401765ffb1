import json

import pytest

from support.programs import cli

TWO = "<m><p>12,5</p></m><m><p>7</p></m>"


def explain(*arguments, stdin=TWO):
    return cli("explain", *arguments, stdin=stdin)


def test_each_message_gets_its_verdict_and_values():
    run = explain("p > 5")
    assert (run.returncode, run.stderr) == (0, "")
    first, second = run.stdout.split("\n\n")
    assert first.startswith("message 1 does not match\nunknown") and "unreadable: '12,5'" in first
    assert second.startswith("message 2 matches\ntrue")


def test_json_with_a_selector_on_a_file(tmp_path):
    (days := tmp_path / "days.xml").write_text("".join(f"<m day='{n}/10/2014' n='1'/>" for n in (3, 4, 5)))
    run = explain("--json", "--sql", "--day-first", "--limit", "2", "day > '3 Oct 2014' AND n + 1 > 0", days)
    rows = [json.loads(line) for line in run.stdout.splitlines()]
    assert [(row["message"], row["matches"]) for row in rows] == [(1, False), (2, True)]
    assert [part["kind"] for part in rows[0]["parts"]] == ["condition", "condition"]


def test_a_bad_message_is_reported_and_the_rest_explained():
    run = explain("p > 5", stdin="<m><p></m>\n<m><p>7</p></m>\n")
    assert run.returncode == 2
    assert "(standard input):1:" in run.stderr
    assert "p: '7'" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "stdin", "reason"),
    [(["p >"], TWO, "column 4"), (["p > 1", "absent.xml"], "", "absent.xml"), (["p > 1"], "", "no message")],
)
def test_a_mistake_is_one_line(arguments, stdin, reason):
    run = explain(*arguments, stdin=stdin)
    [line] = run.stderr.splitlines()
    assert (run.returncode, run.stdout) == (2, "")
    assert reason in line


def test_now_is_shown_and_may_be_given():
    run = explain("--now", "2024-05-01T12:00:00+02:00", "p > NOW() - 1s", stdin="<p>1714557600</p>")
    assert run.stdout.startswith("message 1 matches") and "NOW(): '2024-05-01T10:00:00Z'" in run.stdout
    refused = explain("--now", "10:00", "p > NOW()")
    assert refused.returncode == 2 and "expected a date and a time" in refused.stderr
