"""Follows the tutorial, and the guides that do one job from start to end, as they are written."""

import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.brokers import wait_for
from support.manual import Reader
from support.programs import cli
from support.receivers import Hook
from support.sources import Site

TUTORIAL = (
    "2. Start a broker",
    "3. Publish some messages",
    "4. Ask what matches now",
    "5. Follow the changes",
)
RULE = """
[queries.tool-{0}]
query = "process.name = tool{0}.exe & process.command_line ILIKE '%--dump%'"
topic = "logs"
to = "detections"
"""


@pytest.fixture
def reader(tmp_path):
    with closing(Reader(tmp_path / "work")) as reader:
        yield reader


def block(kind, text):
    return re.search(rf"```{kind}\n(.*?)\n```", text, re.DOTALL)[1]


def link(text):
    return re.search(r"Open <(.*?)>", text)[1]


def save_home(broker, query):
    options = ("--gone", "--to", "home", "--from", "earliest", "--broker", broker.address)
    assert cli("queries", "add", "home", query, *options).returncode == 0


def test_the_tutorials_commands_print_what_is_shown(reader):
    reader.follow("tutorial.md", *TUTORIAL)


@pytest.mark.browser
def test_the_tutorial_ends_with_a_live_map(reader, browser):
    reader.follow("tutorial.md", *TUTORIAL)
    section, page = reader.text("tutorial.md", "6. See it on a map"), browser.new_page()
    page.goto(link(section))
    page.locator("#query").fill(query := block("query", section))
    page.keyboard.press("Enter")
    keys, canvas = page.locator("#current tbody td:first-child"), page.locator("#map canvas")
    expect(keys).to_have_text(["taxi-3", "tram-2"])
    expect(canvas).to_be_visible()

    reader.follow("tutorial.md", "6. See it on a map")
    expect(keys).to_have_text(["ferry-4", "taxi-3", "tram-2"])
    pictures = set()
    wait_for(lambda: pictures.add(canvas.screenshot()) or len(pictures) == 4)  # the ferry moves

    page.locator("#query").fill(f"{query} & speed > 20")
    page.keyboard.press("Enter")
    expect(keys).to_have_text(["tram-2"])


def test_a_webhook_hears_when_alerts_for_an_address_start_and_end(reader):
    with Hook() as hook:
        reader.replacements["https://hooks.example"] = hook.url
        reader.follow("guides/alerts.md", "Configure the broker", "Save the query", "Try it")
        shown = block("json", reader.text("guides/alerts.md", "Try it")).encode().splitlines()
        wait_for(lambda: len(hook.bodies) > len(shown))
    assert hook.bodies[1:] == shown  # after the trial request


def test_a_polled_page_reports_each_alert_once_however_often_it_is_read(reader, serve):
    page = b"<alerts>%b</alerts>" % (reader.folder / "warnings.xml").read_bytes()
    settings, query, source, trial = (
        reader.text("guides/alerts.md", heading)
        for heading in ("Configure the broker", "Save the query", "Poll a feed", "Try it")
    )
    with Hook() as hook, Site((204, {}, b"")) as site:
        config = f"{block('toml', settings)}\n{block('toml', source)}".replace('"1m"', '"100ms"')
        config = config.replace("https://hooks.example", hook.url)
        broker = serve(config=config.replace("https://feed.example", f"http://{site.address}"))
        save_home(broker, re.search(r'"(status = .*)"', query)[1])
        site.answers[:] = [(200, {}, page), (200, {}, page + b"\n")]
        wait_for(lambda: (stats := broker.stats())["duplicates"] == stats["sources"][0]["accepted"] > 0)
        shown = block("json", trial).encode().splitlines()
        wait_for(lambda: len(hook.bodies) >= len(shown))
    assert hook.bodies == shown


def test_a_geojson_feed_of_alerts_is_followed_by_place_and_by_zone(reader, serve):
    def alert(name, geometry=None, zone="WAC033", kind="Alert", ends=()):
        references = [{"identifier": each} for each in ends]
        fields = {"id": name, "status": "Actual", "messageType": kind, "references": references}
        return {
            "id": f"urn:{name}",
            "geometry": geometry,
            "properties": {**fields, "geocode": {"UGC": [zone]}},
        }

    alerts = [
        alert("here", {"type": "Point", "coordinates": [-122.23, 47.45]}),
        alert("same-county", {"type": "Point", "coordinates": [-122, 47.5]}),
        alert("other-zone", zone="ORZ001"),
        alert("zone"),
        alert("cancellation", kind="Cancel", ends=["zone", "here"]),
    ]
    section = reader.text("guides/alerts.md", "Poll a GeoJSON feed")
    with Hook() as hook, Site((200, {}, json.dumps({"features": alerts}).encode())) as site:
        config = block("toml", section).replace("https://feed.example", f"http://{site.address}")
        home = f'[destinations.home]\nurl = "{hook.url}"\ntext = "{{@@event}} {{/properties/id}}"'
        save_home(serve(config=f'data_dir = "state"\n{config}\n{home}'), block("query", section))
        wait_for(lambda: len(hook.bodies) >= 4)
    assert hook.bodies == [b"match here", b"match zone", b"removed zone", b"removed here"]


@pytest.mark.parametrize("rules", [20, pytest.param(2000, marks=pytest.mark.slow)])
def test_three_workers_share_the_detections_of_many_rules(reader, rules):
    reader.follow(
        "guides/detection.md", "Configure the broker", "Load the rules", "Start the workers", "Try it"
    )
    with (reader.folder / "rules.toml").open("a") as file:
        file.writelines(map(RULE.format, range(rules)))
    reader.run("seshat-broker queries apply rules.toml", "".join(f"added tool-{n}\n" for n in range(rules)))

    def event(number):
        return {"process": {"name": f"tool{number}.exe", "command_line": "x" if number % 10 else "x --dump"}}

    with (reader.folder / "app.log").open("a") as file:
        file.writelines(json.dumps(event(number)) + "\n" for number in range(rules))
    wait_for(
        lambda: sum(bool(case.stat().st_size) for case in reader.folder.glob("cases/*")) == 2 + rules // 10
    )
    cases = sorted(reader.folder.glob("cases/*"))[2:]
    assert [(case.suffix[1:], json.loads(case.read_text())) for case in cases] == [
        (f"tool-{number}", event(number)) for number in range(0, rules, 10)
    ]


@pytest.mark.browser
def test_a_page_of_ones_own_shows_the_vehicles_in_an_area(reader, browser):
    reader.follow("guides/map.md", "Configure the broker", "Write the page", "Try it")
    page = browser.new_page()
    page.goto(link(reader.text("guides/map.md", "Try it")))
    markers = page.locator("#map span")
    expect(page.locator("#status")).to_have_text("Live")
    expect(markers).to_have_text(["● bus-1"])
    assert markers.evaluate("(marker) => [marker.offsetLeft, marker.offsetTop]") == [300, 200]
    for name, latitude in (("taxi-3", 59.92), ("bus-1", 59.5)):
        report = json.dumps({"id": name, "position": {"lat": latitude, "lon": 10.7}})
        reader.run(f"echo '{report}' | seshat-broker publish --topic vehicles")
    expect(markers).to_have_text(["● taxi-3"])


def test_a_price_that_crosses_a_level_is_reported_once(reader):
    reader.follow("guides/state.md", "Notifying once when a value crosses a level")


def test_the_first_example_of_current_state(reader):
    reader.follow("guides/state.md", "A first example")


def test_explain_notices_swapped_coordinates_as_shown(reader):
    reader.follow("guides/troubleshooting.md", "A place does not match")
