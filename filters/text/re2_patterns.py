"""Users' regular expressions for RE2, which matches in linear time but may be slow to compile."""

import re
from typing import Any

from ..errors import QueryError
from ..parsing.source import MAX_WEIGHT, TOO_HEAVY

_TOKEN = re.compile(
    r"""(?P<quoted> \\Q .*? (?:\\E|\Z) )
      | (?P<set> \\[pPx]\{[^}]{0,40}+\} | \\[pP]. | \\[dDsSwW] | \.
          | \[ \^?+ \]?+ (?>(?:\[:\^?[a-z]{1,9}:\]|\\.|[^\]])*) \]? )
      | (?P<open> \(\?? ) | (?P<close> \) ) | (?P<choice> [?*+] )
      | \{ (?P<least>[0-9]{1,4}) (?: , (?P<most>[0-9]{0,4}) )? \}
      | \\?. """,
    re.VERBOSE | re.DOTALL,
)
_SET_WEIGHT = 8
_CHOICE_WEIGHT = 20  # RE2 takes quadratic time over a long run of optional parts
_PROPERTY_WEIGHT = 1200  # \pL is hundreds of ranges


def weigh(pattern: str) -> int:
    """About what a pattern costs RE2 to compile, if a letter is 1. A count multiplies what it repeats."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["open"]:
            groups.append(0)
            last = 0
        elif token["close"] and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token["least"] or token["choice"]:
            least = int(token["least"] or 0)
            most = max(int(token["most"] or 0), least, 1)
            added = min(last * (most - 1) + _CHOICE_WEIGHT * (most - least), MAX_WEIGHT + 1)
            groups[-1] += added
            last += added
        else:
            last = len(token[0])
            if token["set"]:
                last += _SET_WEIGHT + _PROPERTY_WEIGHT * token[0].lower().count(r"\p")
            groups[-1] += last
    return sum(groups)


def compile_re2(pattern: str) -> Any:
    """A compiled pattern for UTF-8 bytes, or QueryError at the column of the fault in the pattern."""
    import re2

    if weigh(pattern) > MAX_WEIGHT:
        raise QueryError(TOO_HEAVY)
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason, _, part = error.args[0].decode(errors="replace").partition(": ")
        column = max(pattern.find(part), 0) + 1
        if reason == "invalid perl operator" or re.fullmatch(r"\\\d", part):
            reason += "; RE2 has no look-around and no back-references"
        raise QueryError(f"expected a regular expression: {reason}", column) from None
