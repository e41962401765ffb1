"""Messages and queries of the kinds that a fast path might not handle."""

import random
import re

from lxml import etree

from .quotes import QUERY, quotes
from .shapes import AUCTION_QUERIES, auction
from .workload import NAMESPACE, Query, Workload

DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'
DOCTYPE = b'<!DOCTYPE Quote SYSTEM "quote.dtd">\n'
WESTERN_NAMES = ("Société Générale", "Müller und Söhne", "Señal Ibérica")
NAMES = (
    "Société Générale d’Électricité",
    "Московская биржа металлов",
    "東京海上電機株式会社",
    "Müller & Söhne",
)


def kinds() -> dict[str, Workload]:
    plain, chance = quotes(), random.Random(4)

    def asking(text: str, xpath: str, messages: list[bytes] = plain) -> Workload:
        return Workload(messages, [Query(text, xpath)])

    return {
        "Attributes only": asking(QUERY.text, QUERY.xpath.replace("//", "//@"), [*map(_flattened, plain)]),
        "Namespaces": asking(QUERY.text, QUERY.xpath.replace("//", "//m:"), [*map(_prefixed, plain)]),
        "Indented": Workload([*map(_indented, plain)], [QUERY]),
        "Non-ASCII text": asking(
            f"Émetteur = '{NAMES[1]}' & CurrentPrice > 200",
            f"//Émetteur = '{NAMES[1]}' and //CurrentPrice > 200",
            [_with(quote, "Émetteur", chance.choice(NAMES[:3])) for quote in plain],
        ),
        "Entities": asking(
            f"Issuer = '{NAMES[3]}' & CurrentPrice > 200",
            f"//Issuer = '{NAMES[3]}' and //CurrentPrice > 200",
            [
                _with(
                    quote,
                    "Issuer",
                    chance.choice(["M&#252;ller &amp; S&#xF6;hne", "&lt;A&gt; &quot;B&quot;"]),
                )
                for quote in plain
            ],
        ),
        "XML declarations": Workload([DECLARATION + quote for quote in plain], [QUERY]),
        "ISO-8859-1": asking(
            "Issuer = 'Société Générale' & CurrentPrice > 200",
            "//Issuer = 'Société Générale' and //CurrentPrice > 200",
            [_in_latin_1(_with(quote, "Issuer", chance.choice(WESTERN_NAMES))) for quote in plain],
        ),
        "DOCTYPE": Workload([DECLARATION + DOCTYPE + quote for quote in plain], [QUERY]),
        "50 KB messages": Workload(
            [auction(chance, number, 58) for number in range(20)], AUCTION_QUERIES[:1]
        ),
        "Paths": asking(
            "/Quote/DayRange/Low > 240 & Time//Year = 2026",
            "/Quote/DayRange/Low > 240 and //Time//Year = 2026",
        ),
        "Brackets": asking("DayRange[Low > 200 & High < 280]", "//DayRange[.//Low > 200 and .//High < 280]"),
        "`%`": asking("Date % 'T14:3'", "contains(//Date, 'T14:3')"),
        "Dates": asking("Date > 2026-03-25", "translate(substring(//Date, 1, 10), '-', '') > 20260325"),
        "`$Field`": asking(
            "CurrentPrice > $OpenPrice & CurrentPrice < $PreviousClose",
            "//CurrentPrice > //OpenPrice and //CurrentPrice < //PreviousClose",
        ),
    }


def _flattened(quote: bytes) -> bytes:
    """Turns each element without children into an attribute of its parent."""
    root = etree.fromstring(quote)
    for parent in list(root.iter()):
        for leaf in [child for child in parent if child.text]:
            parent.set(str(leaf.tag), leaf.text or "")
            parent.remove(leaf)
    return etree.tostring(root)


def _prefixed(quote: bytes) -> bytes:
    return re.sub(rb"(</?)", rb"\1m:", quote).replace(b" ", f' xmlns:m="{NAMESPACE}" '.encode(), 1)


def _indented(quote: bytes) -> bytes:
    root = etree.fromstring(quote)
    etree.indent(root, "    ")
    return etree.tostring(root)


def _in_latin_1(quote: bytes) -> bytes:
    return DECLARATION.replace(b"UTF-8", b"ISO-8859-1") + quote.decode().encode("latin-1")


def _with(quote: bytes, name: str, markup: str) -> bytes:
    return quote.replace(b"<Sector>", f"<{name}>{markup}</{name}><Sector>".encode())
