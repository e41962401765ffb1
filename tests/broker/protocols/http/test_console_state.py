"""The console's table and map of current matches, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from support.brokers import wait_for

pytestmark = pytest.mark.browser

KEYED = '[topics.t]\nkey = ["id"]\ndelete = "op = drop"'
MARKUP = "<img/src=x/onerror=alert(1)>"

# Finds the box around the canvas's pixels that have the colour of an item in the legend.
PIXELS = """(kind) => {
  const canvas = document.querySelector("#map canvas");
  const wanted = getComputedStyle(document.querySelector(`#map .${kind}`)).backgroundColor.match(/\\d+/g);
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  let box = null;
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] < 150 || wanted.some((part, index) => Math.abs(data[at + index] - part) > 8)) continue;
    const [x, y] = [(at / 4) % canvas.width, Math.floor(at / 4 / canvas.width)];
    box = box ? [Math.min(box[0], x), box[1], Math.max(box[2], x), y] : [x, y, x, y];
  }
  return box;
}"""


def vehicle(key, latitude, longitude, more=""):
    return f'<v id="{key}" kind="van"{more}><point lat="{latitude}" lon="{longitude}"/></v>'.encode()


def watch(visit, web, query):
    page = visit(web)
    page.locator("#query").fill(query)
    page.keyboard.press("Enter")
    return page


def marker_in_area(page):
    """Returns where the markers' middle is, in tenths of the area from its west and its north side."""
    area, markers = (page.evaluate(PIXELS, kind) for kind in ("area", "marker"))
    return (
        area
        and markers
        and tuple(
            round(10 * ((markers[axis] + markers[axis + 2]) / 2 - area[axis]) / (area[axis + 2] - area[axis]))
            for axis in (0, 1)
        )
    )


def test_a_marker_appears_moves_and_goes_within_the_querys_area(serve_web, visit):
    web = serve_web(config=KEYED)
    page = watch(visit, web, "point INTERSECTS '47,-62 48,-61'")
    rows = page.locator("#current tbody tr")
    wait_for(lambda: page.evaluate(PIXELS, "area"))
    assert marker_in_area(page) is None
    web.publish([vehicle("unit-7", 47.8, -61.7)], "t")
    wait_for(lambda: marker_in_area(page) == (3, 2))
    expect(rows.locator("td")).to_have_text(["unit-7", "47.8", "-61.7", "van"])
    row = rows.element_handle()
    web.publish([vehicle("unit-7", 47.1, -61.2)], "t")
    wait_for(lambda: marker_in_area(page) == (8, 9))
    assert "47.1" in row.text_content()
    left, top, right, bottom = page.evaluate(PIXELS, "marker")
    page.locator("#map canvas").click(position={"x": (left + right) / 2, "y": (top + bottom) / 2})
    expect(page.locator("#why .outcome")).to_have_text("This message matches.")
    web.publish([vehicle("unit-7", 46, -61.2)], "t")
    expect(rows).to_have_count(0)
    assert page.evaluate(PIXELS, "marker") is page.evaluate(PIXELS, "chosen") is None


@pytest.mark.parametrize(
    "place",
    [
        '"circle": "47.5,-61.3 3km"',
        '"polygon": "47.4,-61.4 47.6,-61.4 47.6,-61.2 47.4,-61.2"',
        '"where": "POLYGON((-61.4 47.4, -61.2 47.4, -61.2 47.6, -61.4 47.4))"',
        '"geometry": {"type": "MultiPoint", "coordinates": [[-61.4, 47.4], [-61.2, 47.6]]}',
        '"Latitude": 47.5, "Longitude": -61.3',
    ],
)
def test_each_spelling_of_a_place_is_drawn_there(serve_web, visit, place):
    web = serve_web(config=KEYED)
    web.publish([b'{"id": 1, %b}' % place.encode()], "t")
    page = watch(visit, web, "id = 1 | where INTERSECTS '47,-62 48,-61'")
    wait_for(lambda: marker_in_area(page) == (7, 5))


def test_without_places_there_is_only_the_table_and_without_keys_neither(serve_web, visit):
    web = serve_web(config=KEYED)
    web.publish(
        [json.dumps({"id": MARKUP, "note": MARKUP + "!"}).encode(), b'<q id="a"><note>x &amp; y</note></q>'],
        "t",
    )
    page = watch(visit, web, "*")
    expect(page.locator("#current td")).to_have_text([MARKUP, MARKUP + "!", "a", "x & y"])
    expect(page.locator("#map")).to_be_hidden()
    page.locator("[name=topic]").fill("other")
    page.get_by_role("button", name="Watch", exact=True).click()
    expect(page.locator("#current")).to_be_hidden()


def test_ten_thousand_moving_keys_leave_the_page_usable(serve_web, visit):
    web = serve_web(config=KEYED)

    def move(step):
        web.publish(
            [
                vehicle(n, 47 + n % 100 / 100, -62 + n // 100 / 100 + step / 1000, f' step="s{step}"')
                for n in range(10_000)
            ],
            "t",
        )

    move(0)
    page = watch(visit, web, "*")
    expect(page.locator("#current-count")).to_have_text("10,000 keys", timeout=30_000)
    for step in (1, 2):
        move(step)
        page.locator("#query").press_sequentially("ab")
    page.locator("#current .table").evaluate("(table) => (table.scrollTop = table.scrollHeight)")
    expect(page.locator("#current tbody tr").last.locator("td")).to_contain_text(
        ["9999", "s2"], timeout=30_000
    )
    assert page.locator("#current tbody tr").count() < 30
    expect(page.locator("#query")).to_have_value("*abab")
