import time

import pytest

from seshat.broker.common.http_client import MAX_RETRY_AFTER, retry_after, url_as_written

NOON = "Sun, 01 Mar 2026 12:00:00 GMT"


@pytest.fixture
def far_from_greenwich(monkeypatch):
    monkeypatch.setenv("TZ", "XXX-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("90", 90),
        (" 1.5 ", 1.5),
        ("9" * 5000, MAX_RETRY_AFTER),
        ("Sun, 01 Mar 2026 12:01:30 GMT", 90),
        ("Sunday, 01-Mar-26 12:01:30 GMT", 90),
        ("Sun Mar  1 12:01:30 2026", 90),
        ("Sun, 01 Mar 2026 13:01:30 +0100", 90),
        ("Sun, 01 Mar 2026 11:00:00 GMT", 0),
        *((value, 0) for value in (None, "", "soon", "-5", "nan", "²", "Sun, 01 Mar 99999 12:00:00 GMT")),
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after_is_read_in_every_form(far_from_greenwich, value, seconds):
    assert retry_after(value, NOON) == seconds


def test_without_a_date_header_the_local_clock_counts(far_from_greenwich):
    assert 50 < retry_after(time.asctime(time.gmtime(time.time() + 60))) <= 60


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        *((same, same) for same in ("/a%2Fb/../%7e?sig=A%2fB%3D&t=12%3A00+x", "//a?q=[1]|{2}%", "?a")),
        ("/größe x?q=é#part", "/gr%C3%B6%C3%9Fe%20x?q=%C3%A9"),
    ],
)
def test_a_url_keeps_its_spelling_where_a_request_can_carry_it(written, sent):
    url = url_as_written(f"https://ann:p%40ss@bücher.example:8443{written}")
    assert url.raw_path_qs == (sent if sent.startswith("/") else f"/{sent}")
    assert (url.raw_host, url.port, url.password) == ("xn--bcher-kva.example", 8443, "p@ss")
