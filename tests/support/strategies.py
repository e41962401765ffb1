"""Random queries and messages for property tests. They share a small vocabulary, so that they often match.

`queries()` gives trees, `query_texts()` gives `(text, sql)`, and `messages()` gives bytes. Each is built
from one seed, which is far quicker than drawing every choice. The `random_` functions take a `Random`.
"""

import json
from random import Random
from xml.sax.saxutils import escape, quoteattr

from hypothesis import strategies as st

from seshat.filters.syntax import parse

NAMES = ["a", "b", "c", "g"]
NUMBERS = ["0", "1", "2", "5", "-1", "1.0", "01", "+2", ".5", "2.", "5e-1", "0x5", "-0", "10", "2.50"]
ODD_NUMBERS = [
    "9007199254740993",
    "9007199254740992",
    "1e400",
    "-1e-400",
    "1e" + "9" * 20,
    "1." + "0" * 25 + "1",
]
TIMES = ["2014-10-03", "10/3/2014", "3.10.2014", "2014-10-04", "14:03", "2:03pm", "09:00:00.5"]
TIMES += ["2014-10-03T14:03:00Z", "2014-10-03T23:30:00-05:00"]
VALUE_TIMES = ["20141003", "201410031403-0500", "1412344980", "1412344980500", "2014.10.03.", "2999-01-01"]
VALUE_TIMES += ["03/Oct/2014:14:03:00 +0000", "23:50", "00:10"]
NOW = ["NOW()", "NOW() - 5000w", "now() + 1h30m", "NOW() - INTERVAL '1d'"]
PLACES = ["1,2", "0,0 3,3", "1.5,2 100km", "POINT(2 1)", "0,0 2,0 0,2", "-5,170 5,-170", "1 179"]
WORDS = ["ice", "fog", "Ice", "icefog", "rain", "true", "FALSE", "café", "cafe\u0301", "N/A", "NaN", "1,5"]
PHRASES = [
    "ice fog",
    "fog and ice",
    "ice ice rain",
    "Ice-fog, rain!",
    "it's <ice> & 50%",
    "3 Oct 2014",
    "東京 ice",
]
ADDRESSES = ["10.1.2.3", "10.0.0.0/16", "192.0.2.1", "2001:db8::1"]
PATTERNS = ["ice%", "%fog", "%ce%", "i_e", "_", "%", "1%", "%i%e%", "caf_", "%a_n%", "ice", "%50\\%", ""]
REGEXES = ["^ice", "o.$", "(?i)ICE", "[0-9]+", "^$", "é"]
SEARCHES = [
    "ice",
    "ice fog",
    "ice AND fog",
    "+ice -fog",
    '"ice fog"',
    '"ice fog"~2',
    '"ice ice"~1',
    "ic*",
    "*og",
]
SEARCHES += [
    "i?e",
    "rein~1",
    "[f TO j}",
    "/r.*n/",
    "*:*",
    "*:* -rain",
    "ice-fog",
    "café",
    "東",
    "1",
    "...",
    "it's",
]
SEARCHES += ["(ice OR rain) AND NOT fog", "+rain ice", "icefog"]


def query_texts():
    return _seeded(random_query_text)


def queries(day_first=False):
    return _seeded(lambda random: random_query(random, day_first))


def messages():
    return _seeded(random_message)


def _seeded(make):
    return st.integers(0, 2**32).map(lambda seed: make(Random(seed)))


def random_query(random, day_first=False):
    text, sql = random_query_text(random)
    return parse(text, sql=sql, day_first=day_first)


def random_query_text(random):
    sql = random.random() < 0.2
    return _Queries(random, sql).query(random.choice([0, 0, 1, 1, 2, 3])), sql


def random_message(random):
    if random.random() < 0.4:
        return _object(random, 3, random.randint(1, 6)).encode()
    return _element(random, random.choice(["m", "m", "a"]), 3, random.randint(1, 6)).encode()


def _value(random):
    pools = [NUMBERS, WORDS, PHRASES, TIMES, VALUE_TIMES, ODD_NUMBERS, ADDRESSES, PLACES, ["", " "]]
    pool = random.choices(pools, [10, 6, 4, 3, 1, 1, 1, 1, 2])[0]
    return random.choice(["{}"] * 9 + [" {}\n"]).format(random.choice(pool))


def _element(random, name, depth, children):
    names = random.sample(NAMES, random.choice([0, 0, 1, 2]))
    attributes = "".join(f" {each}={quoteattr(_value(random))}" for each in names)
    if random.random() < 0.03:
        attributes += ' Lat="1" lon="2"'
    if random.random() < 0.05:
        name, attributes = f"x:{name}", f'{attributes} xmlns:x="urn:x"'
    parts = [
        _element(random, random.choice(NAMES), depth - 1, random.choice([0, 0, 0, 1, 3]) if depth > 1 else 0)
        for _ in range(children)
    ]
    if not parts or random.random() < 0.15:
        text = _value(random)
        spellings = [escape(text)] * 12 + [
            f"<![CDATA[{text}]]>",
            f"{escape(text[:1])}<!-- -->{escape(text[1:])}",
        ]
        spellings.append("".join(f"&#{ord(character)};" for character in text))
        parts.insert(random.randint(0, len(parts)), random.choice(spellings))
    return f"<{name}{attributes}>{''.join(parts)}</{name}>"


def random_headers(random):
    return {name: _value(random) for name in random.sample([*NAMES, "type"], random.choice([0, 1, 3]))}


def _object(random, depth, count):
    keys = random.choices([*NAMES, "m", "@a", "@g", "a.b", "@g.a.b", "x:b"], [4] * 4 + [1] * 6, k=count)
    return "{" + ", ".join(f'"{key}": {_json_value(random, depth - 1)}' for key in keys) + "}"


def _json_value(random, depth):
    if depth and random.random() < 0.4:
        count = random.choice([0, 1, 2, 3])
        if random.random() < 0.6:
            return _object(random, depth, count)
        return "[" + ",".join(_json_value(random, depth - 1) for _ in range(count)) + "]"
    if random.random() < 0.3:
        return random.choice(["null", "true", "false", "0", "1", "5", "-1", "2.50", "5e-1", *ODD_NUMBERS])
    text = random.choice(["{}"] * 12 + ["\x1b{}\0", "é\x01{}\uffff", "\x0c{}"]).format(_value(random))
    return json.dumps(text, ensure_ascii=random.random() < 0.5)


def _quoted(text):
    return "'" + text.replace("'", "''") + "'"


class _Queries:
    def __init__(self, random, sql, in_bracket=False):
        self.random = random
        self.pick = random.choice
        self.sql = sql
        self.in_bracket = in_bracket

    def chance(self, share):
        return self.random.random() < share

    def query(self, depth):
        if depth == 0 or self.chance(0.25):
            text = self.condition(depth)
        else:
            connective = self.pick([" AND ", " OR "] if self.sql else [" & ", " | ", " and ", "||"])
            text = f"({connective.join(self.query(depth - 1) for _ in range(self.pick([2, 2, 3])))})"
        return f"NOT {text}" if self.chance(0.15) else text

    def condition(self, depth):
        if self.sql and self.chance(0.08):
            duration = self.pick(["0s", "20m", "-1.5h", "1d"])
            return f"{self.field(0)} - {self.field(0)} {self.pick(['=', '<', '>='])} INTERVAL '{duration}'"
        if self.sql and self.chance(0.5):
            return f"{self.sum(2)} {self.pick(['=', '<>', '<', '>='])} {self.sum(1)}"
        field = self.field(depth)
        if self.chance(0.12):
            rare = [
                f"EXISTS {field}",
                f"{field} IS NULL",
                f"{field} IS NOT NULL",
                f"* INCLUDES {self.search()}",
            ]
            return self.pick(
                [*rare, *rare, "*", field if self.sql else f"{self.pick(NAMES)}{self.bracket(depth)}"]
            )
        if self.chance(0.12):
            other = ("" if self.sql else "$") + self.field(depth)
            signs = ["=", "!=", "<", ">=", f"BETWEEN {self.bound()} AND"] + ([] if self.sql else ["%"])
            if not self.sql and self.chance(0.15):
                return f"{field} {self.pick(['IN', 'NOT IN'])} ({other}, {self.literal()})"
            return f"{field} {self.pick(signs)} {other}"
        return f"{'ALL ' if self.chance(0.1) else ''}{field} {self.predicate()}"

    def predicate(self):
        if self.chance(0.35):
            return f"{self.pick(['=', '=', '=', '!='])} {self.literal()}"
        if self.chance(0.35):
            return (
                f"{self.pick(['<', '<=', '>', '>='])} {self.pick(NOW) if self.chance(0.1) else self.bound()}"
            )
        if not self.sql and self.chance(0.2):
            return f"% {self.one_or_list(['ice', 'ce f', 'g', '1', 'é', '', '2014', 'icefog'])}"
        keyworded = [
            f"IN ({', '.join(self.literal() for _ in range(self.pick([1, 2, 4])))})",
            f"BETWEEN {self.bound()} AND {self.bound()}",
            f"{self.pick(['LIKE', 'ILIKE'])} {self.one_or_list(PATTERNS)}" + self.pick(["", " ESCAPE '\\'"]),
            f"MATCHES {self.one_or_list(REGEXES)}",
            f"WITHIN {self.one_or_list(['10.0.0.0/8', '10.1.2.3', '2001:db8::/32'])}",
            f"INCLUDES {self.search()}",
            f"INTERSECTS {self.one_or_list(PLACES)}",
        ]
        return ("NOT " if self.chance(0.2) else "") + self.random.choices(keyworded, [3, 3, 3, 1, 1, 4, 2])[0]

    def search(self):
        return _quoted(self.pick(SEARCHES)) + self.pick(["", "", "", "", " USING plain", " using French"])

    def one_or_list(self, pool):
        items = list(map(_quoted, self.random.choices(pool, k=3)))
        return f"({', '.join(items)})" if self.chance(0.2) else items[0]

    def literal(self):
        if self.chance(0.5):
            return self.bound()
        if self.chance(0.3):
            return self.pick(
                ["true", "false"] if self.sql else ["true", "false", "ice", "fog", "café", "N/A"]
            )
        return _quoted(self.pick([*WORDS, *PHRASES, "", "", "1", "01"]))

    def bound(self):
        if self.chance(0.7):
            return self.pick(ODD_NUMBERS if self.chance(0.1) else NUMBERS)
        if self.chance(0.3):
            return _quoted(self.pick(WORDS))
        return _quoted(self.pick(TIMES)) if self.sql else self.pick(TIMES)

    def sum(self, depth):
        if depth == 0 or self.chance(0.3):
            return self.pick(NUMBERS) if self.chance(0.4) else self.pick(["", "", "-"]) + self.field(0)
        text = f"{self.sum(depth - 1)} {self.pick('+-*/')} {self.sum(depth - 1)}"
        return f"({text})" if self.chance(0.5) else text

    def field(self, depth):
        if self.chance(0.08):
            name = self.pick(["a.b", "a.b", "g.a", "@g.a"] + ([] if self.in_bracket else ["^a", "^b"]))
            return f"`{name}`" if self.sql and name[0] == "^" else name
        if self.chance(0.6):
            return "." if self.in_bracket and self.chance(0.25) else self.pick(NAMES)
        path = self.pick(["", "", "", "./" if self.in_bracket else self.pick(["/m/", "/*/", "/"])])
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            path += self.step(depth) + self.pick(["/", "/", "//"])
        path += self.pick(["", "", "@"]) + self.step(depth)
        return f"`{path}`" if self.sql else path

    def step(self, depth):
        position = self.pick(["[1]", "[2]", "[last()]", "[last() - 1]"]) if self.chance(0.1) else ""
        name = self.pick([*NAMES, *NAMES, *NAMES, "*", "*", "a.b"])
        return name + position + (self.bracket(depth) if self.chance(0.25) else "")

    def bracket(self, depth):
        return f"[{_Queries(self.random, sql=False, in_bracket=True).query(max(depth - 1, 0))}]"
