import os
import pty
import subprocess
import sys
import termios

import pytest

COMMAND = [sys.executable, "-c", "from seshat.broker.cli.main import main; main()", "filter"]
QUOTES = [
    b"<q><city>%s</city><price>%d</price></q>\n" % pair for pair in ((b"Oslo", 3), ("Zürich".encode(), 12))
]


def run(*arguments, stdin=QUOTES[0] + QUOTES[1]):
    done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True)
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
        assert process.stderr.read() == b""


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
