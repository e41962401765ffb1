"""The manual's samples, saved in other ways, give the same matches or a warning that names the cause."""

import csv
import io
from datetime import datetime
from pathlib import Path

import pytest
from lxml import etree

from seshat.broker.input import Decoder, InputOptions
from seshat.filters import Engine
from seshat.filters.batch import Batch
from support.programs import cli

SAMPLES = Path(__file__).parents[3] / "docs/samples"
LINE_ENDS = ["\n", "\r\n", "\r"]
LOG_QUERY = "date > 2024-02-20T02:00:00Z & level = SEVERE & message % 'timed out'"
QUERIES = {
    "log.xml": LOG_QUERY,
    "order.xml": "buyer = 'Fjørd Supplies' & placed > 2024-03-09T00:00Z",
    "payments.xml": "Dbtr/Nm = 'Fjørd Supplies' & IntrBkSttlmAmt = 12500",
    "positions.xml": "speed > 60 & stale = 2024-06-01T12:01:00Z",
}


def matches(name, data, query):
    """Returns how many messages match. There may be no warning and no rejection."""
    decoder, engine = Decoder(InputOptions(), name=name), Engine()
    engine.add(query)
    events = [*decoder.feed(data), *decoder.finish()]
    assert all(isinstance(event, Batch) for event in events), events
    return sum(engine.matches(message) for batch in events for message in batch)


def log_as_table(spelling="%Y-%m-%dT%H:%M:%SZ", separator=",", line_end="\n"):
    records = [etree.fromstring(line) for line in (SAMPLES / "log.xml").read_text().splitlines()]
    writer = csv.writer(table := io.StringIO(), delimiter=separator, lineterminator=line_end)
    writer.writerow(field.tag for field in records[0])
    for date, *others in ([field.text for field in record] for record in records):
        writer.writerow([datetime.fromisoformat(date).strftime(spelling), *others])
    return table.getvalue()


@pytest.mark.parametrize("name", QUERIES)
def test_xml_in_any_encoding_and_with_any_line_ends(name):
    text = (SAMPLES / name).read_text().replace("Fjord", "Fjørd")
    root = text[: text.index(">")].split()[0]
    for saved in (text.replace("\n", end) for end in LINE_ENDS):
        for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
            assert matches(name, saved.encode(codec), QUERIES[name]) == 1, codec
        for codec in ("ISO-8859-1", "windows-1252", "IBM850", "macintosh"):
            declared = saved.replace(root, f'<?xml version="1.0" encoding="{codec}"?>{root}')
            assert matches(name, declared.encode(codec), QUERIES[name]) == 1, codec


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%c"],
)
def test_a_table_with_any_separator_and_spelling_of_dates(separator, spelling):
    for line_end in LINE_ENDS:
        for codec in ("utf-8", "utf-8-sig", "utf-16"):
            assert (
                matches("log.csv", log_as_table(spelling, separator, line_end).encode(codec), LOG_QUERY) == 1
            )


def test_dates_with_the_day_first_name_the_option_that_reads_them():
    command, table = ["filter", "-c", "--format", "csv", "-e", LOG_QUERY], log_as_table("%d/%m/%Y %H:%M:%S")
    assert b"--day-first" in cli(*command, stdin=table.encode()).stderr
    assert cli(*command, "--day-first", stdin=table.encode()).stdout == b"1\n"
