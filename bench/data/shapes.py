"""Messages of the four sizes in the Seshat paper, each with eight queries."""

import random

from .prose import prose
from .quotes import quotes
from .workload import Query, Workload


def shapes() -> dict[str, Workload]:
    chance = random.Random(3)
    return {
        "Quotes": Workload(quotes(), _queries("Symbol", "S007", "Industry", "IND03", "CurrentPrice", "Low")),
        "Orders": Workload(
            [_order(chance, number) for number in range(500)],
            _queries("Customer", "C007", "Priority", "P3", "TotalPrice", "Tax"),
        ),
        "Companies": Workload(
            [_company(chance, number) for number in range(100)],
            _queries("Ticker", "T007", "Exchange", "X3", "Indicator10", "Indicator70"),
        ),
        "Auctions": Workload([auction(chance, number) for number in range(20)], AUCTION_QUERIES),
    }


def _queries(key: str, one: str, group: str, some: str, first: str, second: str) -> list[Query]:
    """Returns queries on a message's key, its group, and two numbers up to 300."""
    return [
        Query(f"{group} = {some} & {first} > 100", f"//{group} = '{some}' and //{first} > 100"),
        Query(f"{key} = {one}", f"//{key} = '{one}'"),
        Query(f"{first} > 299.5", f"//{first} > 299.5"),
        Query(f"{key} % 13 | {key} % 77", f"//{key}[contains(., '13') or contains(., '77')]"),
        Query(f"{first} < 0.2 | {second} < 0.1", f"//{first} < 0.2 or //{second} < 0.1"),
        Query(f"{group} ! {some} & {second} >= 299.9", f"not(//{group} = '{some}') and //{second} >= 299.9"),
        Query(f"{first} = ${second}", f"//{first} = //{second}"),
        Query(f"{key} % 9 & {first} <= 6", f"//{key}[contains(., '9')] and //{first} <= 6"),
    ]


AUCTION_QUERIES = _queries("Sale", "A007", "Room", "R3", "Estimate", "Hammer")


def _order(chance: random.Random, number: int) -> bytes:
    return (
        f'<Order id="{number:08}"><Customer>C{number:03}</Customer><Status>{chance.choice("OFP")}</Status>'
        f"<TotalPrice>{chance.uniform(1, 300):.2f}</TotalPrice><Tax>{chance.uniform(0, 300):.2f}</Tax>"
        f"<Placed>2026-02-{chance.randint(1, 28):02}</Placed><Priority>P{number % 10}</Priority>"
        f"<Clerk>{chance.randrange(10**9):09}</Clerk><Comment>{prose(chance, 353)}</Comment></Order>"
    ).encode()


def _company(chance: random.Random, number: int) -> bytes:
    figures = "".join(f"<Indicator{n}>{chance.uniform(0, 300):.2f}</Indicator{n}>" for n in range(10, 102))
    return (
        f"<Company><Ticker>T{number:03}</Ticker><Name>{prose(chance, 20)}</Name>{figures}"
        f"<Exchange>X{number % 10}</Exchange></Company>"
    ).encode()


def auction(chance: random.Random, number: int, lots: int = 63) -> bytes:
    """Returns an auction message, with 0.86 KB for each lot."""
    listed = "".join(
        f"<Lot><Number>{lot}</Number><Title>{prose(chance, 50)}</Title>"
        f"<Image>https://auctions.example/images/{number}/{chance.getrandbits(128):032x}.jpg</Image>"
        f"<Description>{prose(chance, 450)}</Description><Provenance>{prose(chance, 129)}</Provenance>"
        f"<Estimate>{chance.uniform(10, 290):.2f}</Estimate>"
        f"<Hammer>{chance.uniform(10, 290):.2f}</Hammer></Lot>"
        for lot in range(lots)
    )
    return f"<Auction><Sale>A{number:03}</Sale><Room>R{number % 10}</Room>{listed}</Auction>".encode()
