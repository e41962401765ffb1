"""Queries and messages over so few names and values that one query often covers another."""

from functools import cache
from random import Random

from seshat.filters.evaluator import Evaluation
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse
from seshat.overlay.interest import Interest
from seshat.overlay.topics import topic_matches

ORDERED = [
    ["1", "2", "3", "2.5"],
    ["2014-10-03", "2014-10-04"],
    ["14:03", "14:03:00.5", "15:00"],
    ["2014-10-03T14:03:00Z", "2014-10-03T14:03:00.5Z", "2014-10-04T00:30:00+02:00"],
    ["'ice'", "'ice fog'", "'fog'"],
]
LITERALS = [literal for kind in ORDERED for literal in kind] + ["true", "''", "'2'"]
VALUES = [literal.strip("'") for literal in LITERALS] + ["0", "4", "2.0", "N/A", " ", "fog ice", "fog rain"]
PLACES = ["1,1", "3,3", "0,0 2,2", "0,0 4,4", "1,1 400km", "1,1 10km", "0,0 9,0 0,9"]
VALUES += [*PLACES, "2999-01-01"]
PATHS = ["a"] * 10 + [
    "b",
    "b",
    "@a",
    "a[1]",
    "g/a",
    "g//a",
    "g/@a",
    "/m/a",
    "/m/g/a",
    "g[b > 1]/a",
    "g[b > 2]/a",
    "g",
]
SEARCHES = [
    "ice",
    "fog",
    "ice fog",
    "+ice +fog",
    '"ice fog"',
    "+ice fog",
    "fog -ice",
    "+fog -ice",
    "ic* rain",
]
GLOBS = ["*"] * 6 + ["q.a", "q.b", "q.*", "*.a", "q.?", "r"]
TOPICS = ["q.a", "q.b", "q.cc", "r.a", "r"]


def interest(text, topics="*"):
    return Interest(topics, parse(text))


def random_test(random):
    ordered = random.choice(ORDERED[:1] * 4 + ORDERED)
    literals = random.choice([ordered, ordered, LITERALS])
    return random.choice(
        [
            f"{random.choice(['<', '<=', '>', '>='])} {random.choice(ordered)}",
            f"{random.choice(['<', '<=', '>', '>='])} {random.choice(ordered)}",
            f"= {random.choice(literals)}",
            f"IN ({', '.join(random.sample(literals, 2))})",
            f"BETWEEN {random.choice(ordered)} AND {random.choice(ordered)}",
            f"% '{random.choice(['ice', 'ce', 'ice f', '2', 'fog'])}'",
            f"{random.choice(['LIKE', 'ILIKE'])} '{random.choice(['ice%', '%ce f_g', 'ICE', '_'])}'",
            f"INCLUDES '{random.choice(SEARCHES)}'{random.choice(['', '', '', ' USING english'])}",
            f"INTERSECTS {tuple(random.choices(PLACES, k=2))}",
        ]
    )


def random_condition(random, paths=PATHS):
    path, roll = random.choice(paths), random.random()
    if roll < 0.12:
        return random.choice([f"EXISTS {path}", f"{path} IS NULL", f"{path} IS NOT NULL"])
    if roll < 0.16:
        return f"{path} " + random.choice(["= $b", "> $b", "LIKE 'i%'"])
    if roll < 0.22 and paths is PATHS:
        return f"g[{random_query(random, 1, ['a', 'a', 'b', '.'])}]"
    return f"{'ALL ' if roll > 0.85 else ''}{path} {random_test(random)}"


def random_query(random, depth=2, paths=PATHS):
    if depth and random.random() < 0.4:
        parts = (random_query(random, depth - 1, paths) for _ in range(random.randint(2, 3)))
        text = random.choice([" & ", " | "]).join(parts)
    else:
        text = random_condition(random, paths)
    return f"NOT ({text})" if random.random() < 0.25 else f"({text})"


def random_interest(random):
    return interest("*" if random.random() < 0.01 else random_query(random), random.choice(GLOBS))


def random_element(random, name, values, depth):
    attribute = f' a="{random.choice(values)}"' if random.random() < 0.15 else ""
    names = random.choices("aabg" if depth else "aab", k=random.randrange(4))
    inside = (
        random_element(random, "g", values, depth - 1) if n == "g" else f"<{n}>{random.choice(values)}</{n}>"
        for n in names
    )
    return f"<{name}{attribute}>{''.join(inside)}</{name}>"


@cache
def messages():
    """Returns messages whose fields are often missing, empty, repeated or unreadable."""
    random = Random(5)
    texts = [f"<m><a>{value}</a></m>" for value in VALUES]
    texts += [random_element(random, "m", random.choice([VALUES, "01234"]), 2) for _ in range(220)]
    return [Evaluation(parse_message(text.encode()), False) for text in texts]


@cache
def matched(query):
    """Returns a bit mask of the messages that match, according to the evaluator."""
    return sum(1 << n for n, message in enumerate(messages()) if message.verdict(query) is True)


@cache
def selected(wanted):
    """Returns a bit mask of what is selected, with a bit for each message on each topic."""
    topics = (n for n, topic in enumerate(TOPICS) if topic_matches(wanted.topics, topic))
    return sum(matched(wanted.query) << n * len(messages()) for n in topics)
