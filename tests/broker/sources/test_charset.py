import asyncio
import gzip

import pytest

from seshat.broker.sources.charset import Recoder, codec_of

DECLARED = b'<?xml version="1.0" encoding="cp1251"?><a>\xe9</a>'
LATE = b"<a/>" * 100 + "<a>é€</a>".encode()
WIDE = "<a>é</a>".encode("utf-16")


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    ("page", "wanted"),
    [
        (b"<a>\xe9\x80</a>", "<a>é€</a>".encode()),
        (gzip.compress(b"caf\xe9", mtime=0), "café".encode()),
        (DECLARED, DECLARED),
        (LATE, LATE),
        (WIDE, WIDE),
    ],
    ids=["western", "packed", "declared", "utf-8", "utf-16"],
)
def test_only_a_page_that_needs_the_charset_is_converted(page, wanted, size):
    pieces = (page[at : at + size] for at in range(0, len(page), size))

    async def read():
        return next(pieces, b"")

    async def recode():
        recoder, result = Recoder(codec_of("ISO-8859-1"), read), b""
        while data := await recoder.read():
            result += data
        return result

    assert asyncio.run(recode()) == wanted


@pytest.mark.parametrize("charset", [None, "", "none", "hex", "UTF-8", "utf-16", "us-ascii"])
def test_a_charset_that_is_no_help_is_ignored(charset):
    assert codec_of(charset) is None
