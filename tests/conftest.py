import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support.activemq import running_activemq  # noqa: E402
from support.brokers import brokers  # noqa: E402
from support.compiled import stale_modules  # noqa: E402
from support.programs import require  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart():
    if stale := stale_modules():
        pytest.exit(f"These modules must be compiled again, which scripts/test does: {', '.join(stale)}")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks an outside program")


def pytest_xdist_auto_num_workers(config):
    """The usual tests wait for half their time. The marked ones share images and fixed ports."""
    return min(2 * os.cpu_count(), 8) if config.getoption("markexpr").startswith("not (") else 0


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture
def serve(tmp_path):
    with brokers(tmp_path) as start:
        yield start


@pytest.fixture
def keeper(serve, tmp_path):
    """Starts brokers on the test's one data directory."""
    return lambda *args, **options: serve("--data-dir", tmp_path / "state", *args, **options)


@pytest.fixture(scope="session")
def activemq(tmp_path_factory):
    """One ActiveMQ for all tests, so each uses destinations of its own."""
    with running_activemq(tmp_path_factory.mktemp("activemq")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright  # slow to import, and few tests need it

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))
