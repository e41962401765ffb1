"""The operator's tables in the console, in a real browser."""

import pytest
from playwright.sync_api import expect

from support.access import signed_in, token_of, users
from support.brokers import HOST, free_port, readings
from support.saved import destinations, save
from support.sources import source

pytestmark = pytest.mark.browser

MARKUP = "<img/src=x/onerror=alert(1)>"


def rows_of(page, title):
    page.get_by_role("tab", name=title).click()
    return page.locator("#operations tbody tr")


def test_an_operator_finds_a_costly_subscriber_and_drops_it(serve_web, visit):
    web = serve_web()
    cheap = web.broker.subscriber(f"--name cheap parity = odd | a = '{MARKUP}'")
    costly = web.broker.subscriber("--name dear reading MATCHES '[.]{9}[0-9]|x{900}$'")
    web.broker.publish(readings(range(2000), size=2000))
    cheap.receive(1000)
    page = visit(web)
    rows = rows_of(page, "Subscriptions")
    expect(rows).to_contain_text(["dear", MARKUP])
    expect(rows.last).to_contain_text("1,000")
    page.once("dialog", lambda dialog: dialog.accept())
    rows.first.get_by_role("button", name="Drop client").click()
    costly.until(lambda: costly.warnings("dropped"))
    expect(rows).to_have_count(1)
    assert cheap.ask("PING") == "+OK"


def test_each_table_shows_its_state_as_text(serve_web, visit, tmp_path):
    nobody = f"{HOST}:{free_port()}"
    config = source(f"tcp://{nobody}", name=MARKUP) + destinations(hook=f"http://{nobody}")
    web = serve_web("--data-dir", tmp_path / "state", config=config)
    peer = web.broker.subscriber(f"--durable --name job a = '{MARKUP}'")
    save(peer, "all", "*", to="hook")
    web.broker.publish(readings(range(3)), "wind")
    page = visit(web)
    expect(rows_of(page, "Clients").filter(has_text="line")).to_have_count(1)
    expect(rows_of(page, "Topics").locator("td")).to_contain_text(["wind", "3"])
    expect(rows_of(page, "Sources").locator("td")).to_contain_text([MARKUP, "down Connection refused"])
    expect(rows_of(page, "Destinations").locator("td")).to_contain_text(["hook", "http", "failing"])
    expect(rows_of(page, "Durable").locator("td")).to_contain_text(["job", MARKUP, "connected"])
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#operations").get_by_role("button", name="Remove").click()
    expect(page.locator("#operations .note")).to_have_text("None.")
    assert page.locator("#operations img").count() == 0


def test_a_user_without_admin_sees_only_its_own(serve_web, visit):
    web = serve_web(config=users(ann={"subscribe": ["*"], "restrict": "n = 1"}, bob={"subscribe": ["*"]}))
    for user in ("ann", "bob"):
        signed_in(web.broker, user, "--name mine *")
    page = visit(web)
    page.get_by_label("User").fill("ann")
    page.get_by_label("Token").fill(token_of("ann"))
    page.keyboard.press("Enter")
    expect(rows_of(page, "Subscriptions").locator("td:first-child")).to_have_text(["ann/mine"])
    expect(page.get_by_role("tab", name="Sources")).to_have_count(0)
    expect(page.locator("#grants")).to_contain_text("only what matches n = 1")
