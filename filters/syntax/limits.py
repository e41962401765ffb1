"""How large a query may be."""

MAX_LENGTH = 64 * 1024  # bytes of UTF-8; the default of a parameter
MAX_DEPTH = 32  # parentheses, brackets and braces, one inside another

# Twenty characters of a regular expression can compile to megabytes, so length alone bounds nothing.
MAX_WEIGHT = 200_000  # of all those in a query; `text.re2_patterns.weigh` has the scale
TOO_HEAVY = "the regular expressions are too large; use fewer of them, or smaller counts in {}"
