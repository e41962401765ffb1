"""Why a subscription may get nothing: a misspelt topic, or a link that may not receive it."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from seshat.filters.inspect.survey import near_name
from seshat.overlay.stream import RootStatus
from seshat.overlay.topics import globs_overlap, is_pattern, topic_matches

_WHOLE_SEGMENTS = re.compile(r"[^*?]*\.")
_DIGITS = re.compile(r"[0-9]+")


class Hint(NamedTuple):
    code: str
    text: str


def link_denials(status: RootStatus, topics: str) -> Iterator[Hint]:
    """Yields a warning for each glob of which no message can cross the links between here and the root."""
    for wanted in topics.split(","):
        for user, granted in status.granted:
            if not any(globs_overlap(glob, wanted) for glob in granted):
                what = "any topic" if wanted == "*" else wanted
                yield Hint(
                    "denied", f"a link on the way to this broker, of the user {user}, may not receive {what}"
                )
                break


def is_known(glob: str, known: Collection[str]) -> bool:
    return (
        glob == "*"
        or glob in known
        or (is_pattern(glob) and any(topic_matches(glob, each) for each in known))
    )


def near_topic(glob: str, known: Collection[str]) -> str | None:
    """Returns what was probably meant by a glob that matches no known topic."""
    start = glob
    if is_pattern(glob):  # only the segments before its first wildcard can be compared
        if not (segments := _WHOLE_SEGMENTS.match(glob)):
            return None
        start, count = segments[0][:-1], segments[0].count(".")
        known = {".".join(topic.split(".")[:count]) for topic in known if topic.count(".") >= count}
    near = near_name(start, known)
    if not near or _DIGITS.sub("", near) == _DIGITS.sub("", start):  # sensor-2 is no misspelling of sensor-1
        return None
    return near + glob[len(start) :]
