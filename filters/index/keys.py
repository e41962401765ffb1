"""Keys are simple facts about a message, under which queries are filed. This file says how each is spelt.

A key may hold for a message that no query under it matches, which only costs a verification. It must never
fail to hold for one that matches.
"""

from enum import IntEnum

from msgspec import Struct

from ..places import Bounds
from ..tree import Arithmetic, Field
from ..values.networks import Network
from .quantities import Quantity

ROOT = ""  # instead of a name: the root element, whatever it is called


class Lookup(IntEnum):
    """The way in which the values of a name give keys. A route takes its keys in this order."""

    EQUAL = 0  # the variant is the literal's kind
    NETWORK = 1  # the variant stands for a run of prefix lengths
    PAIR = 2  # two words in a row. For this and the next, the variant is the number of an analysis, or 0
    WORD = 3
    NEAR = 4  # a word with letters deleted. For this and the next two, the variant may have UNACCENTED
    PREFIX = 5  # of a word. For this and the next three, the variant is the width
    WORD_FRAGMENT = 6
    FRAGMENT = 7
    FOLDED = 8  # a fragment in any letter case
    PATTERN = 9  # a regular expression that matches
    PRESENT = 10
    RANGE = 11  # the variant is the literals' kind, and may have EACH_VALUE


# An enum is slow to look its members up.
EQUAL, NETWORK, PAIR, WORD, NEAR, PREFIX, WORD_FRAGMENT, FRAGMENT, FOLDED, PATTERN, PRESENT, RANGE = Lookup

VARIANTS = 64  # each variant is below this
UNACCENTED = 32  # the words are taken without their accents
EACH_VALUE = 32  # one and the same value is within both ends of the range
PLACES = EACH_VALUE | 15  # the variant of a range whose payload is the bounds of a shape
LONG_WORD = 4  # beside the distance of a NEAR key: the word has at least LONG_WORD_LENGTH characters
LONG_WORD_LENGTH = 7
NEAR_LENGTHS = {1: 15, 2: 8}  # by distance, the characters of a word that its NEAR keys keep
IPV6 = 8  # the first variant of NETWORK for IPv6
LENGTHS_IN_A_RUN = 8


class Key(Struct, frozen=True, gc=False):
    """The fact that some element or attribute called `name` gives `payload` under `lookup`.

    For a range, the greatest of the values is at least `low` and the least is at most `high`.
    """

    name: str
    lookup: Lookup
    variant: int = 0
    payload: bytes | Quantity | Bounds = b""
    low: Quantity | None = None
    high: Quantity | None = None
    field: Field | Arithmetic | None = None  # a range is about the values of this, not all of the name


Route = list[Key]  # keys that all hold when a query matches in one of its ways


def width_for(text: bytes) -> int:
    """Returns the width of a text's fragments or prefix. Each width in use costs a pass over the value."""
    if len(text) >= 12 and not text.isascii():  # eight bytes would be only three or four characters
        return 16 if len(text) >= 16 else 12
    return 8 if len(text) >= 8 else min(len(text), 4)


def pair_of(word: str, following: str) -> bytes:
    return f"{word}\0{following}".encode()


def near_payloads(word: str, distance: int) -> set[bytes]:
    """Returns what deleting up to `distance` characters leaves of a word's start, with a byte for each.

    Two words within that distance have such a remainder in common, as an edit spares all but one character.
    """
    kept = NEAR_LENGTHS[distance]
    remainders = {bytes([character.encode()[-1] for character in word[: kept + distance]])}
    for _ in range(distance):
        remainders |= {each[:at] + each[at + 1 :] for each in remainders for at in range(len(each))}
    return {each[:kept] for each in remainders}


def network_variant(network: Network) -> int:
    return network.length // LENGTHS_IN_A_RUN + (IPV6 if network.version == 6 else 0)


def network_payloads(network: Network, variant: int) -> list[bytes]:
    """Returns the networks of one variant that contain a network."""
    version, run = (6, variant - IPV6) if variant >= IPV6 else (4, variant)
    lengths = range(run * LENGTHS_IN_A_RUN, (run + 1) * LENGTHS_IN_A_RUN)
    forms = [form for form in network.forms() if form.version == version]
    return [form.shortened(length).packed() for form in forms for length in lengths if length <= form.length]
