"""Before Python 3.11.5, which is later than Debian 12's, `re` ends a possessive group at the wrong place.

It raises nothing: "end." just splits into "en". So `(?:...)*+` is written `(?>(?:...)*)`, or `(?:...|(?!))*+`
where the input is a message, because only that takes constant memory.
"""

import re
import subprocess
import sys

# Prints every pattern that the engine compiles, those that it builds on demand too.
PROGRAM = r"""
import gc
import re

compile = re._compile
re._compile = lambda pattern, flags: print(ascii(pattern)) or compile(pattern, flags)

from seshat.filters import Engine
from seshat.filters.framing import Framer
from seshat.filters.lazy_patterns import LazyPattern
from seshat.filters.scan import Names, lxml_parser

engine = Engine()
engine.add("a[b LIKE 'c' ESCAPE d] INCLUDES 'e* /f/' | a MATCHES g | a > '3 Oct 2014' | a = 20141003T1403")
engine.add("a + 1 > 2", sql=True)
framer = Framer(Names(), split="a", repair=True)
framer.feed(b"<a>\0</a><a></b>")
while framer.next_event() is not None:
    pass
for each in gc.get_objects():
    if isinstance(each, LazyPattern):
        each.match
"""


def test_no_pattern_has_a_possessive_group_that_early_pythons_get_wrong():
    patterns = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()
    assert len(patterns) > 100
    assert [each for each in patterns if re.search(r"(?<!\|\(\?!\))\)(?:[*+?]|\{[\d,]+\})\+", each)] == []
