import csv
import io
import json
import os
import pty
import subprocess
import sys
import termios

import pytest

from support.programs import cli, without_the_usual_warning

COMMAND = [sys.executable, "-c", "from seshat.broker.cli.main import main; main()", "filter"]
QUOTES = [
    b"<q><city>%s</city><price>%d</price></q>\n" % pair for pair in ((b"Oslo", 3), ("Zürich".encode(), 12))
]


def run(*arguments, stdin=QUOTES[0] + QUOTES[1]):
    done = cli("filter", *arguments, stdin=stdin)
    return done.returncode, done.stdout, done.stderr.decode().splitlines()


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [
        (["-e", "price > 5"], 0, QUOTES[1]),
        (["-e", "price > 5", "--invert"], 0, QUOTES[0]),
        (["-e", "price > 5", "-e", "price > 1", "--count"], 0, b"2\n"),
        (["-e", "price * 2 = 6", "--sql"], 0, QUOTES[0]),
        (["-e", "price > 50", "--count"], 1, b"0\n"),
    ],
)
def test_it_behaves_like_grep(arguments, status, output):
    assert run(*arguments) == (status, output, [])


def test_without_the_compiled_modules_it_says_so_in_one_line_and_gives_the_same_result():
    done = cli("filter", "-e", "price > 5", stdin=b"".join(QUOTES), env={"SESHAT_SCANNER": "lxml"})
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (0, QUOTES[1])
    assert line.startswith("seshat-broker: warning: the compiled modules are not in use")


def test_day_first_holds_for_queries_and_values():
    assert (
        run("--day-first", "-e", "d = 13/1/2020 & e = 2020-02-01", stdin=b'<a d="2020-01-13" e="1/2/2020"/>')[
            0
        ]
        == 0
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "give a query"), (["-e", "price >"], "column 8"), (["-e", "*", "--split", "<q>"], "--split: ")],
)
def test_a_mistake_is_one_line(arguments, words):
    status, output, [line] = run(*arguments)
    assert (status, output) == (2, b"") and words in line


def test_a_query_file_may_come_from_any_editor(tmp_path):
    (path := tmp_path / "queries").write_bytes("# cities\r\n\r\ncity = “Zürich” \r\n".encode("utf-16"))
    assert run("-f", path) == (0, QUOTES[1], [])
    path.write_text("# cities\n\ncity =\n")
    assert f"{path}:3: column 7" in run("-f", path)[2][0]


def test_bad_messages_and_files_are_named_and_the_rest_is_read(tmp_path):
    (path := tmp_path / "a.xml").write_bytes(QUOTES[0] + b"<q></x></q>\n" + QUOTES[0])
    (table := tmp_path / "a.csv").write_text("a\nx\n")
    assert run("-e", "*", path, tmp_path / "absent", tmp_path, table, "-", stdin=QUOTES[1]) == (
        2,
        QUOTES[0] * 2 + b"<record><a>x</a></record>\n" + QUOTES[1],
        [
            f"seshat-broker: {path}:2: </x> does not close <q>",
            f"seshat-broker: {tmp_path / 'absent'}: No such file or directory",
            f"seshat-broker: {tmp_path}: Is a directory",
        ],
    )


def test_a_flood_of_bad_messages_is_counted_rather_than_listed():
    *_, lines = run("-e", "*", stdin=b"<q></x></q>\n" * 900)
    unlisted = [int(line.split()[-1]) for line in lines if "not listed" in line]
    assert len(lines) < 100 and len(lines) - len(unlisted) + sum(unlisted) == 900


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        ([], b"<a>\x1b</a>", "--repair"),
        ([], b"<a>\xe9</a>", "--encoding"),
        ([], b"a,b\n1,2\n", "--format"),
        ([], b"<a>%s</a>" % (b"x" * (8 << 20)), "--split"),
        (["--split", "B"], b"<a><b/></a>", "no element called B"),
    ],
    ids=range(5),
)
def test_a_report_names_the_option_that_would_help(arguments, stdin, words):
    _, _, [line] = run("-e", "*", *arguments, stdin=stdin)
    assert words in line


def test_a_mismatch_is_never_silent():
    _, _, [missing, unreadable] = run("-e", "Price > 1 | city > 5")
    assert "no message has a field Price; did you mean price?" in missing
    assert "city" in unreadable and '"Oslo"' in unreadable


def test_a_wrong_path_is_named_when_nothing_matches():
    _, _, [warning] = run("-e", "@price > 1")
    assert "no field @price; did you mean /" in warning and warning.endswith("/price?")


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_live_pipe_passes_each_message_on_without_waiting_for_its_end(threads):
    command = [*COMMAND, "-e", "*", "--threads", threads]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for quote in QUOTES:
            process.stdin.write(quote.strip())
            assert process.stdout.readline() == quote


def test_on_a_live_pipe_messages_do_not_wait_for_ever_behind_a_cut_one():
    with subprocess.Popen(
        [*COMMAND, "-e", "*"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b"<q><city>\n" + QUOTES[0])
        assert process.stdout.readline() == QUOTES[0]


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    (path := tmp_path / "a.xml").write_bytes(QUOTES[0] * 20_000)
    command = [*COMMAND, "-e", "*", "--threads", "2", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert without_the_usual_warning(process.stderr.read()) == b""


def test_a_terminal_shows_progress(tmp_path):
    (tmp_path / "a.xml").write_bytes(QUOTES[0])
    at_once = f"from seshat.broker.cli import terminal; terminal.DELAY = 0; {COMMAND[2]}"
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(
        [sys.executable, "-c", at_once, "filter", "-ce", "*", "a.xml"], stderr=terminal, cwd=tmp_path
    )
    os.close(terminal)
    assert b"a.xml: 100%" in os.read(screen, 1000)
    os.close(screen)


def test_a_flood_of_unclosed_tags_is_counted_and_costs_no_later_message():
    status, output, errors = run("-e", "price = 3", stdin=b"<a>\n" * 375_000 + b"</x>\n" + QUOTES[0])
    unlisted = [int(line.split()[-1].replace(",", "")) for line in errors if "not listed" in line]
    assert (status, output) == (2, QUOTES[0])
    assert len(errors) - len(unlisted) + sum(unlisted) == 375_000


@pytest.mark.parametrize(
    ("dates", "options", "count", "warning"),
    [
        ("02/03/2025 17/03/2025", [], 0, "month first, but 17/03/2025 has the day first; --day-first"),
        (
            "02/03/2025 04/03/2025",
            [],
            0,
            "month first, though 02/03/2025 may have the day first; --day-first",
        ),
        ("03/02/2025 03/17/2025", ["--day-first"], 0, "but 03/17/2025 has the month first; leave out"),
        ("02/03/2025 17/03/2025", ["--day-first"], 1, None),
        ("03/02/2025 03/17/2025", [], 1, None),
        ("2.3.2025 3/3/2025", [], 1, None),
    ],
)
def test_an_order_of_day_and_month_that_is_in_doubt_is_told(dates, options, count, warning):
    table = "day,other\n" + "".join(f"{day},04/05/2025\n" for day in dates.split())
    query = "day = 2025-03-02 & other % 2025"
    _, output, said = run("-c", "--format", "csv", "-e", query, *options, stdin=table.encode())
    assert (int(output), [warning in line for line in said]) == (count, [True] if warning else [])


def test_selected_fields_make_a_table_that_a_spreadsheet_will_not_run():
    cells = [
        "=1+1",
        "+A1",
        "-2+3",
        "@SUM(A1)",
        "-5",
        "+1.5e3",
        'a,"b"\nc',
        "é",
        -7,
        None,
        ["=x", 1],
        {"k": "="},
    ]
    stdin = "\n".join(json.dumps({"n": 1, "a": cell}) for cell in cells).encode()
    table = cli("filter", "-e", "*", "--select", "a,@n", "--output", "csv", stdin=stdin)
    rows = list(csv.reader(io.StringIO(table.stdout.decode())))
    assert rows[0] == ["a", "'@n"]
    assert [row[0] for row in rows[1:]] == [
        *("'" + cell for cell in cells[:4]),
        *cells[4:8],
        "-7",
        "",
        "'=x",
        '{"k":"="}',
    ]


def test_a_field_to_select_that_no_match_has_gets_a_warning():
    done = cli(
        "filter", "-e", "user.id > 0", "--select", "user.nmae", stdin=b'{"user": {"id": 1, "name": "Ada"}}'
    )
    assert done.stdout == b'{"user.nmae":null}\n'
    assert done.stderr.endswith(b"--select: no match has a field user.nmae; did you mean user.name?\n")


@pytest.mark.parametrize(("query", "noted"), [("a.b = 1", True), ("@c = 1", True), ("a/b = 1", False)])
def test_a_name_that_records_cannot_have_points_to_json_as_it_is(tmp_path, query, noted):
    (path := tmp_path / "a.jsonl").write_text('{"a": {"b": 1}, "@c": 1}\n')
    assert (b"--format json" in cli("filter", "-e", query, path).stderr) is noted
    assert cli("filter", "-e", query, "--format", "json", path).stdout == path.read_bytes()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("layout", ["lines", "back to back", "array", "indented", "split"])
def test_a_large_json_file_gives_the_same_in_any_layout_and_in_threads(tmp_path, layout, threads):
    items = [
        {"type": "F", "n": n, "inner": [{"type": "F", "n": -1}], "text": "é" * (n % 300)}
        for n in range(12_000)
    ]
    text = {
        "lines": lambda: "\n".join(map(json.dumps, items)),
        "back to back": lambda: "".join(map(json.dumps, items)),
        "array": lambda: json.dumps(items),
        "indented": lambda: json.dumps(items, indent=2),
        "split": lambda: json.dumps({"before": items[:5], "all": items, "after": items}),
    }[layout]()
    (path := tmp_path / "large").write_text(text := text.replace('"n": 11000,', '"n": 11000 1,', 1))
    options = ("--format", "json", "--threads", threads, *(("--split", "all") * (layout == "split")))
    done = cli("filter", "-e", "/n >= 0", "--select", "/n", *options, path)
    assert done.stdout == b"".join(b'{"/n":%d}\n' % n for n in range(12_000) if n != 11_000)
    before = text[: text.index("11000 1") + 6]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    assert (
        done.stderr.decode().endswith(f"at line {line}, column {column}\n") and done.stderr.count(b"\n") == 1
    )
