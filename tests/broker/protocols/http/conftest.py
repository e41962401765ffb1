import pytest
from playwright.sync_api import sync_playwright

from support.brokers import brokers
from support.http import Web
from support.programs import require


def started(serve, *args, **options):
    web = Web()
    web.broker = serve("--http", web.address, *args, **options)
    return web


@pytest.fixture
def serve_web(serve):
    return lambda *args, **options: started(serve, *args, **options)


@pytest.fixture(scope="package")
def web(tmp_path_factory):
    """One broker for the tests that leave it as they found it."""
    with brokers(tmp_path_factory.mktemp("web")) as serve:
        yield started(serve, "--name", "shared", config='limits.message_size = "1MiB"')


@pytest.fixture
def topic(request):
    """A topic that no other test uses."""
    return f"t{abs(hash(request.node.nodeid))}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))
