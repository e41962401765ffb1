"""For each operator, sets of queries that differ only in that operator's operand, and messages for them."""

from collections.abc import Callable
from hashlib import blake2b
from ipaddress import IPv6Address
from string import ascii_lowercase
from typing import NamedTuple

CYRILLIC = str.maketrans(ascii_lowercase, "абвгдежзиклмнопрстуфхцчшэя")
COMMON = "the of and to in is that it for you a be not this on with as at by we or from an are but".split()  # noqa: SIM905


class Family(NamedTuple):
    """`fields(n)` is XML that matches `query(n)`. With two different numbers, they do not match."""

    operator: str
    name: str
    query: Callable[[int], str]
    fields: Callable[[int], str]
    sql: bool = False


def word(n: int) -> str:
    """Returns nine letters that look random."""
    scrambled = int.from_bytes(blake2b(b"%d" % n, digest_size=8).digest())
    return "".join(ascii_lowercase[scrambled // 26**place % 26] for place in range(9))


def phrase(n: int) -> str:
    return " ".join(COMMON[(n * 7919 % 25**4) // 25**place % 25] for place in range(4))


def command(n: int) -> str:
    return rf"<v>C:\Tools\{word(n + 10**6)}\{word(n)}7.exe /c {word(n + 2 * 10**6)}</v>"


def lengths(n: int) -> list[int]:
    return [n // 7**place % 7 + 1 for place in range(6)]


def corner(n: int) -> tuple[float, float]:
    return n * 7919 % 120_000 // 400 * 0.4 - 60, n * 7919 % 400 * 0.8 - 160


def point(n: int) -> tuple[float, float]:
    return round(corner(n)[0] + 0.1, 4), round(corner(n)[1] + 0.1, 4)


def triangle(n: int) -> str:
    y, x = corner(n)
    return f"{y:.1f},{x:.1f} {y + 0.3:.1f},{x:.1f} {y:.1f},{x + 0.3:.1f}"


def address(n: int) -> IPv6Address:
    return IPv6Address(0x2001_0DB8 << 96 | n << 64)


def _ordering(sign: str) -> Family:
    """Only the first ten thresholds are ever passed, and only by the fields with those numbers."""
    side = 1 if ">" in sign else -1
    return Family(
        sign,
        f"`{sign}`",
        lambda n: f"v {sign} {side * n}",
        lambda n: f"<v>{side * (n + 0.5 if n < 10 else -n)}</v>",
    )


FAMILIES = [
    Family("=", "`=`", lambda n: f"v = {word(n)}", lambda n: f"<v>{word(n)}</v>"),
    *map(_ordering, ("<", "<=", ">", ">=")),
    Family(
        "<",
        "`<` on `NOW()`",
        lambda n: f"v < NOW() - {n if n < 10 else 10**6 + n}h",
        lambda n: f"<v>{2000 if n < 10 else 2999}-01-01</v>",
    ),
    Family("in", "`IN`", lambda n: f"v IN ({word(n)}, {n})", lambda n: f"<v>{n}</v>"),
    Family(
        "between",
        "`BETWEEN`, 20 values",
        lambda n: f"v BETWEEN {n} AND {n}.5",
        lambda n: f"<v>{n}.2</v>" + "<v>-1</v><v>1e9</v>" * 10,
    ),
    Family(
        "between",
        "Arithmetic",
        lambda n: f"a * 2 - b BETWEEN {n} AND {n}.5",
        lambda n: f"<a>{n + 1}</a><b>{n + 2}</b>",
        sql=True,
    ),
    Family("contains", "`%`", lambda n: f"v % {word(n)}", command),
    Family("like", "`LIKE`", lambda n: f"v LIKE '%{word(n)}_.exe%'", command),
    Family(
        "ilike",
        "`ILIKE`, with a shared condition",
        lambda n: f"v ILIKE '%{word(n).upper()}%' & v NOT ILIKE '%-q%'",
        command,
    ),
    Family(
        "ilike",
        "`ILIKE`, Cyrillic",
        lambda n: f"v ILIKE '%{word(n).translate(CYRILLIC).upper()}%'",
        lambda n: f"<v>{command(n)[3:-4].translate(CYRILLIC)}</v>",
    ),
    Family("matches", "`MATCHES`", lambda n: rf"v MATCHES '(?i){word(n)}\d+\.(exe|dll)'", command),
    Family(
        "matches",
        "`MATCHES`, no literal text",
        lambda n: "v MATCHES '^" + r"\D".join(rf"\d{{{length}}}" for length in lengths(n)) + "$'",
        lambda n: f"<v>{'-'.join('7' * length for length in lengths(n))}</v>",
    ),
    Family(
        "within",
        "`WITHIN`, 64 prefix lengths",
        lambda n: f"v WITHIN '{address(n)}/{64 + n % 64}'",
        lambda n: f"<v>{address(n)}</v>",
    ),
    Family(
        "intersects",
        "`INTERSECTS`, areas",
        lambda n: f"v INTERSECTS '{triangle(n)}'",
        lambda n: '<v lat="{}" lon="{}"/>'.format(*point(n)),
    ),
    Family(
        "intersects",
        "`INTERSECTS`, points",
        lambda n: "v INTERSECTS '{},{}'".format(*point(n)),
        lambda n: f"<v>{triangle(n)}</v>",
    ),
    Family(
        "includes",
        "`INCLUDES`, words",
        lambda n: f"v INCLUDES '+the +{word(n)}'",
        lambda n: f"<v>the {phrase(n)} {word(n)}</v>",
    ),
    Family(
        "includes",
        "`INCLUDES`, phrases of common words",
        lambda n: f"v INCLUDES '\"{phrase(n)}\"'",
        lambda n: f"<v>{word(n)} {phrase(n)}</v>",
    ),
    Family(
        "includes",
        "`INCLUDES`, wildcards",
        lambda n: f"v INCLUDES '*{word(n)[1:]}'",
        lambda n: f"<v>{phrase(n)} {word(n)}</v>",
    ),
    Family(
        "includes",
        "`INCLUDES`, fuzzy words",
        lambda n: f"v INCLUDES '{word(n)}~1'",
        lambda n: f"<v>{phrase(n)} {word(n)}s</v>",
    ),
    Family(
        "includes",
        "`INCLUDES`, stems",
        lambda n: f"v INCLUDES '{word(n)}flood' USING english",
        lambda n: f"<v>{phrase(n)} {word(n)}floods</v>",
    ),
    Family(
        "null", "`IS NOT NULL`", lambda n: f"{word(n)} IS NOT NULL", lambda n: f"<{word(n)}>1</{word(n)}>"
    ),
    Family("exists", "`EXISTS`", lambda n: f"EXISTS {word(n)}", lambda n: f"<{word(n)}/>"),
]
