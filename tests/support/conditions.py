"""For each operator, random conditions on the field `v` and values that often nearly satisfy them."""

import ipaddress

CASED = "aAsSſkK\u212aσςΣßẞiIİıéÉжЖȺⱥǅǆµμ東"
ADDRESSES = ["10.1.2.3", "10.1.130.7", "192.0.2.1", "::ffff:10.1.2.3", "2001:db8::1", "2001:db8:0:1::9", "::"]
ODD_ADDRESSES = [
    "fe80::1%eth0",
    "10.1.0.0/255.255.0.0",
    "10.1.2.3/33",
    "010.1.2.3",
    "10.1.2",
    "10.1.2.3/",
    "N/A",
]
ODD_ADDRESSES += ["10.1.2.3/008", "1:2:3:4:5:6:7::", "1:2:3:4::5:6:7:8", "::ffff:10.1.2.3/95", "::1.2.3", "7"]
ATOMS = [
    *"aAsſkKσς東é.",
    "ab",
    "abc",
    "sks",
    "ask",
    "[Ss]",
    "[ab]",
    r"\d",
    r"\.",
    r"\x61",
    r"\Qa.\E",
    r"\b",
    "^",
    "$",
]
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-3",
    "0.1",
    "0.2",
    "0.3",
    "1.5",
    "1e400",
    "1e-200",
    "9223372036854775807",
    "x",
]


def text(random, characters, most):
    return "".join(random.choices(characters, k=random.randint(1, most)))


def words(random, most):
    return " ".join(text(random, "abé", random.choice([2, 2, 5])) for _ in range(random.randint(1, most)))


def long_word(random):
    letters = list("abcdéfghij東lmnopqrs"[: random.choice([6, 7, 9, 11, 19])])
    for _ in range(random.randrange(3)):
        at = random.randrange(len(letters) - 1)
        letters[at : at + 2] = random.choice(
            [letters[at : at + 2][::-1], letters[at], ["x", *letters[at : at + 2]]]
        )
    return "".join(letters)


def pattern(random, depth=2):
    def part():
        if depth and random.random() < 0.2:
            inner = "|".join(pattern(random, depth - 1) for _ in range(random.randint(1, 2)))
            atom = f"({random.choice(['', '?:', '?i:'])}{inner})"
        else:
            atom = random.choice(ATOMS)
        return atom + random.choice([""] * 12 + ["?", "*", "+", "{2}", "{0,2}", "+?"])

    return random.choice(["", "", "(?i)"]) + "".join(part() for _ in range(random.randint(1, 3)))


def network(random):
    address = ipaddress.ip_address(random.choice(ADDRESSES))
    return f"{address}/{random.randint(0, address.max_prefixlen)}"


def address(random):
    return random.choice([network(random), random.choice(ADDRESSES), random.choice(ODD_ADDRESSES)])


def search(random):
    return random.choice(
        [
            f'"{words(random, 4)}"',
            f"{text(random, 'abé', 4)}~{random.randint(1, 2)}",
            f"{long_word(random)}~{random.randint(1, 2)}",
            text(random, "abé**?", 5),
        ]
    )


def formula(random):
    result = random.choice(["v + w", "v - w", "v * w", "v / w", "v * 3 - w", "w / (v - w)", "-v"])
    low, high = random.choices(NUMBERS[:-1], k=2)
    tests = [f"= {low}", f"> {low}", f"<= {low}", f"BETWEEN {low} AND {high}", f"IN ({low}, {high})", "< w"]
    return f"{result} {random.choice(tests)}"


# By kind: a function for a selector, and one for a value. Each takes a Random.
KINDS = {
    "ilike": (
        lambda r: f"v ILIKE '%{text(r, CASED[: r.choice([5, 30])] + '_%', 4)}%'",
        lambda r: text(r, CASED, 12),
    ),
    "matches": (
        lambda r: f"v MATCHES '{pattern(r)}'",
        lambda r: text(r, [*CASED, "ab", "abc", "SKſ", "ask", "a.", "1"], 6),
    ),
    "within": (lambda r: f"v WITHIN '{network(r)}'", address),
    "includes": (lambda r: f"v INCLUDES '{search(r)}'", lambda r: f"{words(r, 9)} {long_word(r)}"),
    "between": (
        lambda r: f"v BETWEEN {r.randrange(20)} AND {r.randrange(20)}",
        lambda r: str(r.randrange(20)),
    ),
    "arithmetic": (formula, lambda r: r.choice(NUMBERS)),
}


def message(random, value):
    """Returns a message with a few values of `v` and of `w`."""
    names = [name for name in "vw" for _ in range(random.choice([0, 1, 1, 1, 1, 2, 4]))]
    fields = (f"<{name}>{value(random) if random.random() < 0.95 else ''}</{name}>" for name in names)
    return f"<m>{''.join(fields)}</m>".encode()
