"""Excel saves a table in the system's code page, and does not say which. Mostly it is Windows-1252.

Libraries that detect encodings need far more text than a row has, and misread short tables in silence.
"""

import re

from ...encodings import UNDECODED


def as_western(text: str) -> str | None:
    """The text with its undecoded bytes read as Windows-1252. None if they do not look like that.

    Other scripts show as long runs of such bytes; DOS and Mac code pages as signs in the middle of words.
    """
    if re.search("[\udc80-\udcff]{4}|[a-z][\udc82-\udc84\udc86-\udc8a\udc8e\udc9f][a-z]", text):
        return None
    try:
        return UNDECODED.sub(lambda run: run[0].encode(errors="surrogateescape").decode("cp1252"), text)
    except UnicodeDecodeError:
        return None
