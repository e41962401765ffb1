"""Made-up stock quotes, for the commands `generate` and `demo`."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from string import ascii_uppercase

STOCKS = 50
SEEDED_START = datetime(2026, 1, 5, 14, 30, tzinfo=UTC)


@dataclass
class Stock:
    """One made-up stock, whose price moves at random with each trade."""

    symbol: str
    industry: int
    opening: float
    price: float
    low: float
    high: float
    volume: int = 0

    def trade(self, rng: random.Random) -> None:
        pull = (self.opening - self.price) / 5  # so that a long run stays near the opening price
        self.price = round(self.price + pull + rng.gauss(0, self.opening / 50), 2)
        self.low, self.high = min(self.low, self.price), max(self.high, self.price)
        self.volume += 100 * rng.randint(1, 50)

    def as_xml(self, number: int, time: datetime) -> bytes:
        return (
            f'<Quote id="{number}"><Symbol>{self.symbol}</Symbol><Sector>SEC{self.industry % 4}</Sector>'
            f"<Industry>IND{self.industry:02}</Industry><Time>{time:%Y-%m-%dT%H:%M:%SZ}</Time>"
            f"<CurrentPrice>{self.price:.2f}</CurrentPrice><OpenPrice>{self.opening:.2f}</OpenPrice>"
            f"<Change>{self.price - self.opening:+.2f}</Change><Volume>{self.volume}</Volume>"
            f"<DayRange><Low>{self.low:.2f}</Low><High>{self.high:.2f}</High></DayRange></Quote>"
        ).encode()

    def as_json(self, number: int, time: datetime) -> bytes:
        return (
            f'{{"id":{number},"Symbol":"{self.symbol}","Sector":"SEC{self.industry % 4}",'
            f'"Industry":"IND{self.industry:02}","Time":"{time:%Y-%m-%dT%H:%M:%SZ}",'
            f'"CurrentPrice":{self.price:.2f},"OpenPrice":{self.opening:.2f},'
            f'"Change":{self.price - self.opening:.2f},"Volume":{self.volume},'
            f'"DayRange":{{"Low":{self.low:.2f},"High":{self.high:.2f}}}}}'
        ).encode()


def quotes(seed: int | None = None, formats: Sequence[str] = ("xml",)) -> Iterator[bytes]:
    """Yield quotes for ever, each stock in one of the formats. With a seed, every run gives the same."""
    rng, stocks = random.Random(seed), _market()
    for number in itertools.count(1):
        stock = rng.choice(stocks)
        stock.trade(rng)
        time = datetime.now(UTC) if seed is None else SEEDED_START + timedelta(milliseconds=10 * number)
        is_json = formats[stock.industry % len(formats)] == "json"
        yield stock.as_json(number, time) if is_json else stock.as_xml(number, time)


def _market() -> list[Stock]:
    """Make the stocks, always the same so that a query works in every run. TDDD hovers around 100."""
    rng = random.Random(0)
    openings = {"TDDD": 101.0, "ACMR": 42.5}
    while len(openings) < STOCKS:
        openings["".join(rng.choices(ascii_uppercase, k=4))] = round(rng.uniform(10, 300), 2)
    return [Stock(symbol, n % 10, at, at, at, at) for n, (symbol, at) in enumerate(openings.items())]
