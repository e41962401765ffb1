"""Regular expressions that are compiled on first use.

Most patterns serve rare input, and compiling all of them at import took a sixth of a command's start-up.
"""

import re
from typing import Any, AnyStr, cast


class LazyPattern:
    """Stands in for a compiled pattern. Call its methods: the functions of `re` do not accept it."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)  # so later uses cost no more than those of a compiled pattern
        return found


def lazy_pattern(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    return cast(re.Pattern[AnyStr], LazyPattern(pattern, flags))
