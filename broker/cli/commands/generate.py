"""The command `seshat-broker generate`."""

import itertools
import sys
import time

import click

from .. import options
from ..quotes import quotes

READABLE_RATE = 10


@click.command()
@click.option(
    "--rate",
    type=options.rate,
    metavar="N",
    help=f"Quotes a second. Default: {READABLE_RATE}, or with --count as fast as possible.",
)
@click.option("--count", type=options.count, metavar="N", help="Stop after N quotes.")
@click.option("--seed", type=int, metavar="N", help="Give the same quotes in every run.")
@click.option("--format", type=click.Choice(["xml", "json"]), default="xml", help="Default: xml.")
def command(rate: float | None, count: int | None, seed: int | None, format: str) -> None:
    """Print made-up stock quotes, one a line."""
    if count is None:
        rate = rate or READABLE_RATE
    start, output = time.monotonic(), sys.stdout.buffer
    for number, quote in enumerate(itertools.islice(quotes(seed, [format]), count)):
        if rate and (early := start + number / rate - time.monotonic()) > 0:
            output.flush()
            time.sleep(early)
        output.write(quote + b"\n")
