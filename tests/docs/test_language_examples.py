"""Runs every example of the language's reference and recipes."""

import re
import subprocess
from pathlib import Path

import pytest

from seshat.filters import Engine
from support.language import verdict
from support.programs import without_the_usual_warning

DOCS = Path(__file__).parents[2] / "docs"
SAMPLES = DOCS / "samples"
REFERENCE, RECIPES = ((DOCS / name).read_text() for name in ("reference/language.md", "guides/recipes.md"))
MESSAGES, EDIT = (DOCS / "reference/messages.md").read_text(), (SAMPLES / "edit.json").read_text()
ORDER = (SAMPLES / "order.xml").read_text()


def examples(text, heading):
    """The first two cells of each row, in the tables whose first column has that heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    rows = [re.split(r"(?<!\\)\|", row) for table in tables for row in table.splitlines()]
    assert rows
    return [
        (re.sub(r"^ (`+) ?(.*?) ?\1 $", r"\2", row[1]).replace("\\|", "|"), row[2].strip()) for row in rows
    ]


def recipes():
    for section in RECIPES.split("\n## ")[1:]:
        sample = re.search(r"\(\.\./samples/(.*?)\)", section)[1]
        yield from ((sample, *example) for example in examples(section, "Query"))


def messages_of(sample):
    text = (SAMPLES / sample).read_text().replace("<Events>", "")
    return [match[0] for match in re.finditer(r"<(\w+)[ >].*?</\1>", text, re.DOTALL)]


def test_the_reference_shows_its_sample():
    assert f"```xml\n{ORDER}```" in REFERENCE


@pytest.mark.parametrize(
    ("query", "shown", "sql"),
    [
        (*each, heading == "Selector")
        for heading in ("Query", "Selector")
        for each in examples(REFERENCE, heading)
    ],
)
def test_a_verdict_of_the_reference(query, shown, sql):
    assert verdict(query, ORDER, sql=sql) is {"true": True, "false": False, "unknown": None}[shown]
    engine = Engine()
    engine.add(query, sql=sql)
    assert engine.matches(ORDER) == (shown == "true")


@pytest.mark.parametrize(("sample", "query", "shown"), list(recipes()))
def test_a_recipe(sample, query, shown):
    engine = Engine()
    engine.add(query)
    matching = [str(number) for number, each in enumerate(messages_of(sample), 1) if engine.matches(each)]
    assert ", ".join(matching) == shown


@pytest.mark.parametrize(
    ("command", "shown"), re.findall(r"```console\n\$ (.*?)\n(.*?)```", REFERENCE + RECIPES, re.DOTALL)
)
def test_a_command_prints_what_is_shown(command, shown):
    run = subprocess.run(command, shell=True, cwd=SAMPLES, capture_output=True)
    assert (run.stdout + without_the_usual_warning(run.stderr)).decode() == shown


def test_the_page_on_messages_shows_its_sample_and_what_its_commands_print():
    assert f"```json\n{EDIT}```" in MESSAGES
    for command, shown in re.findall(r"\$ (.*)\n((?:[^$`].*\n)+)", MESSAGES.partition("```console")[2]):
        test_a_command_prints_what_is_shown(command, shown)


@pytest.mark.parametrize(("query", "shown"), examples(MESSAGES, "Query"))
def test_a_verdict_on_json(query, shown):
    assert verdict(query, EDIT) is {"true": True, "false": False, "unknown": None}[shown]
