"""Random JSON objects, in every spelling that JSON allows, and damage to them."""

import json

KEYS = ["a", "item", "größe", "n" * 16, "b", "@a", "@item", "a.item", "b.a.größe", "@a.b", "dc:item", "p:a.b"]
KEYS += [
    "",
    " ",
    "@",
    ".",
    "a..b.",
    "1a",
    "a.1",
    "-",
    "Unit price",
    " a ",
    "$type",
    "€",
    "東京",
    "gro\u0308ße",
]
KEYS += ["k" * 130, "k" * 250, "é" * 199 + ".a", "\ud800", 'q"\\', "a:b:c", "{}", "/*", "^a", "😀", "a\u00a0"]
TEXTS = [
    "",
    " ",
    "ice",
    " 7\n",
    "café",
    "cafe\u0301",
    "😀",
    "}{][",
    '"',
    "\\",
    "/",
    "<a>&amp;",
    "\x1b[0m",
    "\0",
]
TEXTS += [
    "\ud83d",
    "\ude00\ud83d",
    "\ufffe\uffff",
    "\u2028\x7f",
    "null",
    "x" * 15,
    "y" * 70,
    "я東" * 20,
    ":,",
]
NUMBERS = ["0", "-0", "7", "1.50", "-2e-3", "1E+400", "9007199254740993", "1" * 40, "0." + "3" * 20]
DEBRIS = [
    *(bytes([byte]) for byte in b'{}[]",:\\ \n\0\t01.-+eE/<'),
    b"\\u",
    b"\\ud83d",
    b"\\x",
    b"NaN",
    b"nul",
]
DEBRIS += [
    b"\xff",
    b"\xc3",
    b"\xc0\x80",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"\xef\xbb\xbf",
    b"true",
    b"//",
]


def random_object(chance, depth=3, *, one_line=False):
    gaps = chance.choice([[""], ["", " "], ["", " ", "\t"] if one_line else ["", "\n  ", "\r\n" + " " * 20]])

    def spaced(text):
        return chance.choice(gaps) + text + chance.choice(gaps)

    def string(text):
        if chance.random() < 0.1:
            units = text.encode("utf-16-be", "surrogatepass")
            return (
                '"'
                + "".join(f"\\u{units[at : at + 2].hex().upper()}" for at in range(0, len(units), 2))
                + '"'
            )
        has_surrogates = any("\ud800" <= character <= "\udfff" for character in text)
        return json.dumps(text, ensure_ascii=has_surrogates or chance.random() < 0.3)

    def members(depth):
        keys = chance.choices(KEYS, [8] * 5 + [1] * (len(KEYS) - 5), k=chance.randrange(5))
        return (
            "{"
            + (",".join(spaced(string(key)) + ":" + spaced(value(depth)) for key in keys) or spaced(""))
            + "}"
        )

    def value(depth):
        kind = chance.randrange(8 if depth else 5)
        if kind < 3:
            return string("".join(chance.choices(TEXTS, k=chance.choice([1, 1, 3]))))
        if kind < 5:
            return chance.choice([*NUMBERS, "true", "false", "null"])
        if kind < 6:
            return members(depth - 1)
        return (
            "[" + (",".join(spaced(value(depth - 1)) for _ in range(chance.randrange(4))) or spaced("")) + "]"
        )

    return members(depth).encode()


def damaged(chance, message):
    at = chance.randrange(1, len(message))
    return message[:at] + chance.choice([b"", *DEBRIS]) + message[at + chance.choice([0, 1, 1, 2]) :]
