"""The console, in a real browser."""

import re
import threading

import pytest
from playwright.sync_api import expect

from support.access import token_of, users
from support.brokers import HOST, free_port, in_thread, readings

pytestmark = pytest.mark.browser

QUOTE = b'<Quote id="7"><Symbol>TDDD</Symbol><Range><Low>1</Low></Range><Price>120</Price></Quote>'
CHEAP = b'<Quote id="8"><Symbol>ACMR</Symbol><Price>N/A</Price></Quote>'
MARKUP = "<img/src=x/onerror=alert(1)>"


def watch(page, query):
    page.locator("#query").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#flow")).to_have_text("Waiting for a match")


def test_a_typed_query_shows_its_matches_indented_and_can_be_paused(web, visit):
    page = visit(web)
    watch(page, "Price > 100")
    web.publish([CHEAP, QUOTE])
    shown = page.locator("#matches pre")
    expect(shown).to_have_count(1)
    assert shown.text_content().splitlines() == [
        '<Quote id="7">',
        "  <Symbol>TDDD</Symbol>",
        "  <Range>",
        "    <Low>1</Low>",
        "  </Range>",
        "  <Price>120</Price>",
        "</Quote>",
    ]
    expect(shown.locator(".asked")).to_have_text("<Price>120</Price>")
    page.get_by_role("button", name="Pause").click()
    web.publish([QUOTE.replace(b"120", b"130")])
    expect(page.locator("#flow")).to_contain_text("2 matches")
    expect(shown).to_have_count(1)
    page.get_by_role("button", name="Resume").click()
    expect(shown).to_contain_text(["130", "120"])


def test_json_is_shown_indented_with_its_headers_and_can_be_explained(web, visit):
    page = visit(web)
    watch(page, "^region = EU & user.id > 1")
    body = b'{"user":{"id":9007199254740993,"note":"%b, \\""},"tags":[1,"a,b"],"in":[{}]}' % MARKUP.encode()
    web.ask("POST", "/topics/t/messages?header=region:EU", body)
    expect(page.locator("#matches .headers")).to_have_text("^region = EU")
    assert page.locator("#matches pre").text_content().splitlines() == [
        "{",
        '  "user": {',
        '    "id": 9007199254740993,',
        f'    "note": "{MARKUP}, \\""',
        "  },",
        '  "tags": [1, "a,b"],',
        '  "in": [',
        "    {}",
        "  ]",
        "}",
    ]
    expect(page.locator("#matches .asked")).to_have_text(['"user": {', '"id": 9007199254740993,'])
    page.get_by_role("button", name="Why?").click()
    expect(page.locator("#why .outcome")).to_have_text("This message matches.")


def test_a_mistake_is_marked_at_its_column(web, visit):
    web.publish([QUOTE])
    page = visit(web)
    page.locator("#query").fill("Symbol = '😀' & Price > 1 oops")
    expect(page.locator("#query-note")).to_contain_text("Column 26: expected")
    expect(page.locator(".marks mark")).to_have_text("oops")
    page.locator("#query").fill("Symbol = TDDD & Prise > 1")
    expect(page.locator("#query-note")).to_contain_text("Did you mean Price?")
    expect(page.locator(".marks mark")).to_have_text("Prise")


def test_the_keyboard_alone_completes_a_query_runs_it_and_asks_why(web, visit):
    web.publish([QUOTE])
    page = visit(web)
    expect(page.locator("#fields")).to_contain_text("Symbol")
    page.keyboard.type("sym")
    page.keyboard.press("Tab")
    page.keyboard.type(" = TD")
    for key in ("ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#query")).to_have_value("Symbol = TDDD")
    expect(page.locator("#flow")).to_have_text("Waiting for a match")
    web.publish([QUOTE])
    expect(page.locator("#matches li")).to_have_count(1)
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # Watch, the fields, Pause, the match
        page.keyboard.press(key)
    expect(page.locator("#why .answer")).to_contain_text("This message matches.")
    expect(page.locator("#why .answer")).to_contain_text("Symbol is TDDD")


def test_a_pasted_message_is_told_why_it_does_not_match(web, visit):
    page = visit(web)
    page.locator("#query").fill("Price > 100")
    answer, message = page.locator("#why .answer"), page.get_by_label("A message to explain")
    message.fill(CHEAP.decode())
    expect(answer).to_contain_text("does not match")
    expect(answer).to_contain_text("not of the type compared: N/A")
    message.fill("<a><b></a>")
    expect(answer.locator(".problem")).to_contain_text("mismatch")
    expect(page.locator("#saved")).to_contain_text("--data-dir")


def test_markup_in_a_message_a_query_or_a_name_stays_text(serve, serve_web, visit, tmp_path):
    web = serve_web("--name", MARKUP, "--data-dir", tmp_path / "state")
    serve("--parent", web.broker.address, "--name", f"{MARKUP}2")
    page = visit(web)
    watch(page, f"script % alert | a = '{MARKUP}'")
    page.get_by_placeholder("Name").fill("inert")
    page.get_by_role("button", name="Save query").click()
    expect(page.locator("#saved code")).to_contain_text(MARKUP)
    web.publish(f"<m><script>alert(1)</script><a><![CDATA[{MARKUP}]]></a></m>".encode())
    expect(page.locator("#matches")).to_contain_text("<script>alert(1)</script>")
    page.get_by_role("button", name="Why?").click()
    expect(page.locator("#why .answer")).to_contain_text(f"a is {MARKUP}")
    expect(page.locator("#tree b")).to_have_text(["Publishers", MARKUP, f"{MARKUP}2"])
    assert page.locator("body script, main img, #broker *").count() == 0


def test_a_saved_query_shows_its_matches_and_the_state_of_its_destination(serve_web, visit, tmp_path):
    destination = f'[destinations.ops]\nurl = "http://{HOST}:{free_port()}/"'
    web = serve_web("--data-dir", tmp_path / "state", config=destination)
    page = visit(web)
    saved = page.locator("#saved")
    page.locator("#query").fill("Price > 100")
    saved.get_by_label("Destination").select_option("ops")
    saved.get_by_placeholder("Name").fill("not a name")
    page.keyboard.press("Enter")
    expect(saved.get_by_role("alert")).to_contain_text("letters, digits")
    saved.get_by_placeholder("Name").fill("dear")
    page.keyboard.press("Enter")
    expect(saved).to_contain_text("0 matches · 0 sent to ops up to date")
    web.publish([CHEAP, QUOTE])
    expect(saved).to_contain_text("1 match · 0 sent to ops, 1 waiting failing")
    saved.get_by_role("button", name="Matches").click()
    expect(saved.locator("pre")).to_contain_text("<Price>120</Price>")
    web.call("queries.add", name="dear", query="Price > 200", replace=True)
    expect(saved.locator("code")).to_have_text("Price > 200")
    page.once("dialog", lambda dialog: dialog.accept())
    saved.get_by_role("button", name="Remove").click()
    expect(saved).to_contain_text("None yet.")
    assert web.call("queries.list").json["items"] == []


def test_a_group_shows_its_counts_and_its_dead_messages_and_can_be_removed(web, visit):
    page = visit(web)
    groups = page.locator("#groups")
    member = web.broker.subscriber(f"--group g --prefetch 1 --attempts 1 Price > 100 | a = '{MARKUP}'")
    web.publish([QUOTE] * 3)
    expect(groups).to_contain_text("1 member · 2 waiting · 1 unacknowledged")
    expect(groups.locator("code")).to_contain_text(MARKUP)
    groups.get_by_role("button", name="Watch dead").click()
    expect(page.locator("#flow")).to_have_text("Waiting for a match")
    member.close()
    expect(groups).to_contain_text("0 members · 2 waiting · 0 unacknowledged nobody is working")
    expect(groups).to_contain_text("1 given up, and published to dead.g.")
    expect(page.locator("#matches pre")).to_contain_text("<Price>120</Price>")
    page.once("dialog", lambda dialog: dialog.accept())
    groups.get_by_role("button", name="Remove").click()
    expect(groups).to_be_hidden()


def test_a_user_signs_in_and_sees_what_the_grants_allow(serve_web, visit):
    web = serve_web(config=users(alice={"subscribe": ["*"], "publish": ["*"], "restrict": "parity = odd"}))
    page = visit(web)
    page.get_by_label("User").fill("alice")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in")).to_contain_text("the user or the token is wrong")
    page.keyboard.type(token_of("alice"))
    page.keyboard.press("Enter")
    expect(page.locator("#grants")).to_contain_text("needs the admin grant")
    expect(page.locator("#tree")).to_be_hidden()
    page.reload()
    watch(page, "*")
    web.signed_in("alice", token_of("alice")).publish(readings(range(2)))
    expect(page.locator("#matches pre")).to_have_text([re.compile('n="1"')])
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_flood_is_sampled_and_the_tree_shows_the_share_on_a_narrow_screen(serve, serve_web, visit):
    web, stop, flood = serve_web(), threading.Event(), b"".join(readings(range(10_000)))
    reader = serve("--parent", web.broker.address, "--name", "edge").connected().subscriber("n < 100")
    page = visit(web, viewport={"width": 360, "height": 700}, color_scheme="dark")
    watch(page, "*")

    def publish():
        while not stop.wait(0.1):
            web.publish(flood)

    publisher = in_thread(publish)
    try:
        expect(page.locator("#flow")).to_contain_text("a sample")
        expect(page.locator("#tree")).to_contain_text(re.compile(r"(1|0\.9\d*|1\.1)% of the stream"))
        expect(page.locator("#matches li")).to_have_count(30)
    finally:
        stop.set()
        publisher.join()
    assert reader.bodies(1) == readings([0])
    assert page.locator("html").evaluate("page => page.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 22)")
    page.get_by_role("button", name="Light").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(243, 244, 241)")


def test_the_console_says_when_the_broker_is_gone_and_carries_on_when_it_is_back(serve_web, visit):
    web = serve_web()
    page = visit(web)
    watch(page, "*")
    web.broker.kill()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator("#stream-note")).to_contain_text("Not watching")
    web.broker.start()
    expect(page.locator("#flow")).to_have_text("Waiting for a match")
    expect(page.locator("#offline")).to_be_hidden()
    web.publish([QUOTE])
    expect(page.locator("#matches")).to_contain_text("TDDD")
