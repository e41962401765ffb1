"""The manual has a row for each setting, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from seshat.broker.config.loading import PLAIN_KEYS, headings, keys_of

PROJECT = Path(__file__).parents[2]
DOCS = PROJECT / "docs"
PAGES = sorted([*PROJECT.glob("*.md"), *DOCS.rglob("*.md")])

# The page and the heading under which the keys of each table are described.
HOMES = {
    "": ("reference/configuration.md", "Keys"),
    "[limits]": ("reference/configuration.md", "Limits"),
    "[tls]": ("guides/security.md", "TLS"),
    "[users.NAME]": ("guides/security.md", "Users"),
    "[[sources]]": ("guides/sources.md", "Keys"),
    "[[feeds]]": ("guides/sources.md", "Feeds"),
    "[destinations.NAME]": ("guides/notifications.md", "Destinations"),
    "[topics.NAME]": ("reference/configuration.md", "Topics"),
}
KEYS = {"": [key.name for key in PLAIN_KEYS]} | {heading: keys_of(kind) for heading, kind in headings()}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def in_first_column(text):
    return set(re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|[^|]*", text, re.MULTILINE))))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


@pytest.mark.parametrize("table", KEYS)
def test_every_key_has_its_row(table):
    page, heading = HOMES[table]
    section = prose(DOCS / page).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    assert not set(KEYS[table]) - in_first_column(section)


@pytest.mark.parametrize(
    ("kind", "page"),
    [("call", "reference/calls.md"), ("metric", "reference/http.md"), ("command", "reference/commands.md")],
)
def test_every_promised_name_has_its_row(kind, page):
    names = re.findall(rf"^{kind} (\S+)$", (PROJECT / "tests/surface.txt").read_text(), re.MULTILINE)
    assert names
    assert not set(names) - {cell.partition("{")[0] for cell in in_first_column(prose(DOCS / page))}


def test_every_package_has_its_row_in_the_architecture():
    tops = [PROJECT / top for top in ("filters", "overlay", "broker")]
    packages = {f"{top.name}/{file.parent.name}/" for top in tops for file in top.glob("*/__init__.py")}
    rows = in_first_column(prose(DOCS / "internals/architecture.md"))
    assert packages == {row for row in rows if row.endswith("/")}


def test_the_readme_lists_every_page():
    listed = {PROJECT / target for target, _ in links(PROJECT / "README.md")}
    assert not set(DOCS.rglob("*.md")) - listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in links(page):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"
