"""Stock quotes of 0.47 KB, the usual message of the suites, and any number of queries about them."""

import random
from collections.abc import Iterator
from itertools import count

from .workload import Query, Workload

SYMBOLS = [f"S{number:03}" for number in range(500)]

QUERY = Query(
    "Industry = IND03 & CurrentPrice > 100 | Symbol = S499",
    "//Industry = 'IND03' and //CurrentPrice > 100 or //Symbol = 'S499'",
)
"""The usual query, which matches about one quote in fourteen."""


def quotes(seed: int = 2) -> list[bytes]:
    """Returns one quote for each symbol, in order."""
    chance = random.Random(seed)
    return [_quote(chance, number, symbol) for number, symbol in enumerate(SYMBOLS)]


def selective() -> Workload:
    return Workload(quotes(), [QUERY])


def _quote(chance: random.Random, number: int, symbol: str) -> bytes:
    price = chance.uniform(5, 300)
    opening, close = (price * chance.uniform(0.95, 1.05) for _ in range(2))
    return (
        f'<Quote id="{number:08}" venue="XNAS" lot="10"><Symbol>{symbol}</Symbol>'
        f"<Sector>SEC{number % 4}</Sector>"
        f"<Industry>IND{chance.randrange(10):02}</Industry><Time><Year>2026</Year>"
        f"<Date>2026-03-{chance.randint(1, 28):02}T14:{chance.randrange(60):02}:07Z</Date></Time>"
        f"<CurrentPrice>{price:.2f}</CurrentPrice><OpenPrice>{opening:.2f}</OpenPrice>"
        f"<Change>{price - opening:+.2f}</Change><PreviousClose>{close:.2f}</PreviousClose>"
        f"<Volume>{chance.randrange(10**6)}</Volume>"
        f"<DayRange><Low>{price * 0.9:.2f}</Low><High>{price * 1.1:.2f}</High></DayRange>"
        f"<YearlyRange><Low>{price * 0.5:.2f}</Low><High>{price * 1.6:.2f}</High>"
        f"<Average>{price * 1.02:.2f}</Average></YearlyRange></Quote>"
    ).encode()


def alerts() -> list[Query]:
    """A price alert for each symbol."""
    return [
        Query(f"Symbol = {symbol} & CurrentPrice > 100", f"//Symbol = '{symbol}' and //CurrentPrice > 100")
        for symbol in SYMBOLS
    ]


def near_misses(start: int = 0) -> Iterator[Query]:
    """Yields distinct queries for ever.

    Each has a condition that many quotes satisfy, and one that none does.
    """
    for n in count(start):
        symbol, industry, bound = SYMBOLS[n // 4 % len(SYMBOLS)], f"IND0{n // 4 % 10}", 10**6 + n
        match n % 4:
            case 0:
                yield Query(
                    f"Sector = SEC1 & Symbol = N{n} & CurrentPrice < {n % 290}",
                    f"//Sector = 'SEC1' and //Symbol = 'N{n}' and //CurrentPrice < {n % 290}",
                )
            case 1:
                yield Query(
                    f"Symbol = {symbol} & Volume > {bound}", f"//Symbol = '{symbol}' and //Volume > {bound}"
                )
            case 2:
                yield Query(
                    f"Year = 2026 & (Symbol = A{n} | Symbol = B{n})",
                    f"//Year = 2026 and (//Symbol = 'A{n}' or //Symbol = 'B{n}')",
                )
            case _:
                yield Query(
                    f"Industry = {industry} & Date % W{n}Z",
                    f"//Industry = '{industry}' and contains(//Date, 'W{n}Z')",
                )
