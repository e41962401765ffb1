import pytest

from support.brokers import brokers
from support.http import Web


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


@pytest.fixture
def visit(browser):
    """Opens a console, which may not throw, break its content security policy or ask anybody else."""
    faults, pages = [], []

    def open_console(web, **options):
        pages.append(page := browser.new_page(**options))
        own = f"http://{web.address}/"
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" not in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(own)
        return page

    yield open_console
    seen = [fault for fault in map(str, faults) if "does not answer" not in fault]
    for page in pages:
        page.close()
    assert not seen
