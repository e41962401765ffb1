import pytest

from seshat.broker.common.errors import ConfigError
from seshat.broker.config import make_config
from seshat.broker.protocols.http.other_sites import is_own_host
from support.access import token_of, users
from support.http import basic
from support.sources import Site

LOOPBACK = {"localhost:7375", "127.0.0.1", "[::1]:80"}
UNFORGEABLE = {"192.0.2.7:7375", "[2001:db8::1]", "root:7375"}
LISTED = {"Broker.example:8443"}
FOREIGN = {"elsewhere.example", "192.0.2.7.example", "example.", "x.broker.example", "a b", ""}


@pytest.mark.parametrize(
    ("http", "has_users", "allowed"),
    [
        ("127.0.0.1:7375", False, LOOPBACK | LISTED),
        ("127.0.0.1:7375", True, LOOPBACK | LISTED),
        ("0.0.0.0:7375", False, LOOPBACK | LISTED | UNFORGEABLE),
        ("0.0.0.0:7375", True, LOOPBACK | LISTED | UNFORGEABLE | FOREIGN),
    ],
)
def test_the_broker_answers_to_exactly_these_hosts(http, has_users, allowed):
    config = make_config({"http": http, "allow_anonymous": True, "allow_host": "broker.EXAMPLE"})
    hosts = LOOPBACK | LISTED | UNFORGEABLE | FOREIGN
    assert {host for host in hosts if is_own_host(host, config, has_users=has_users)} == allowed


def test_a_proxys_name_can_be_allowed_and_any_other_is_told_how(serve_web):
    web = serve_web(env={"SESHAT_ALLOW_HOST": "a.example, b.example"})
    assert web.publish(b"<a/>", headers={"Host": "b.example", "Origin": "https://b.example"}).status == 200
    refused = web.get("/healthz", {"Host": "c.example"})
    assert (refused.status, "allow_host" in refused.json["reason"]) == (403, True)


MAP = "https://map.example"
ROUTES = [
    ("GET", "/events?query=*"),
    ("POST", "/topics/t/messages"),
    ("GET", "/api/stats"),
    ("GET", "/metrics"),
]


def served(web, origin, **headers):
    """Returns, for each route that serves this origin, the origin that its answer names."""
    found = {}
    for method, path in ROUTES:
        with web.open(
            method, path, None, {"Origin": origin, "Sec-Fetch-Site": "cross-site", **headers}
        ) as answer:
            assert (answer.status == 200) == ("Access-Control-Allow-Origin" in answer.headers)
            if answer.status != 403:
                found[path.split("/")[1][:6]] = answer.headers["Access-Control-Allow-Origin"]
    return found


def test_a_refusal_names_the_site_as_allow_origin_would_need_it(serve_web):
    reason = serve_web().get("/events?query=*", {"Origin": MAP}).json["reason"]
    assert MAP in reason and "allow_origin" in reason


def test_a_listed_origin_may_read_and_publish_but_not_manage(serve_web):
    web = serve_web("--allow-origin", MAP)
    assert served(web, MAP) == {"events": MAP, "topics": MAP}
    for other in (f"{MAP}.net", f"{MAP}:8443", "http://map.example", "null", "*"):
        assert served(web, other) == {}
    mistake = web.get("/events?query=%26", {"Origin": MAP})
    assert (mistake.status, mistake.headers["Access-Control-Allow-Origin"]) == (400, MAP)
    asked = [web.ask("OPTIONS", path, None, {"Origin": MAP}).status for _, path in ROUTES]
    assert asked == [204, 204, 403, 403]
    assert web.get("/events?query=*", {"Origin": MAP, "Host": "map.example"}).status == 403


def test_a_star_lets_any_origin_read_without_credentials(serve_web):
    web = serve_web("--allow-origin", "*")
    assert served(web, MAP) == served(web, "*") == {"events": "*"}
    assert served(web, MAP, **basic("ann", "token")) == {}
    preflight = web.ask("OPTIONS", "/events", None, {"Origin": MAP}).headers
    assert "Authorization" not in preflight["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in preflight


def test_an_origin_is_read_as_a_browser_would_send_it():
    given = ["HTTPS://Map.example:443/", "http://[::1]:8080", "http://bücher.example:443"]
    sent = (MAP, "http://[::1]:8080", "http://xn--bcher-kva.example:443")
    assert make_config({"allow_origin": given}).allow_origin == sent
    for bad in ("map.example", f"{MAP}/page", "https://*.example", "null"):
        with pytest.raises(ConfigError, match=r"allow_origin\[0\]: expected \* or an origin"):
            make_config({"allow_origin": bad})


FIRST_EVENT = """url => new Promise((resolve) => {
    const source = new EventSource(url);
    source.onmessage = (event) => { source.close(); resolve(event.data); };
    source.onerror = () => { source.close(); resolve("failed"); };
})"""
POST = """([url, headers]) => fetch(url, {method: "POST", body: "<sent/>", headers})
    .then((answer) => answer.status, () => "failed")"""


@pytest.mark.browser
def test_a_browser_reads_and_publishes_from_the_allowed_origin_only(serve_web, browser):
    blank = 200, {"Content-Type": "text/html"}, b"<title>A map</title>"
    with Site(blank) as allowed, Site(blank) as other, browser.new_page() as page:
        setting = ("--allow-origin", f"http://{allowed.address}")
        public, private = serve_web(*setting), serve_web(*setting, config=users(ann={"publish": ["*"]}))
        public.publish(b"<kept/>")
        login = basic("ann", token_of("ann")) | {"Content-Type": "application/xml"}

        def attempts(site):
            page.goto(f"http://{site.address}/")
            return [
                page.evaluate(FIRST_EVENT, f"http://{public.address}/events?query=*&from=earliest"),
                page.evaluate(POST, [f"http://{private.address}/topics/t/messages", login]),
                page.evaluate(POST, [f"http://{public.address}/topics/t/messages", {}]),
                page.evaluate(POST, [f"http://{public.address}/api/stats", {}]),
            ]

        assert attempts(allowed) == ["<kept/>", 200, 200, "failed"]
        assert attempts(other) == ["failed"] * 4
    assert public.broker.stats()["messages_in"] == 2
