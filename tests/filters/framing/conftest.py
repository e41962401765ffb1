import pytest

from seshat.filters.framing import Framer
from seshat.filters.scan import Names


@pytest.fixture(params=["fast path", "shortcut", "walk only"])
def framer(request):
    """Makes framers. With the shortcut they frame as they do where nothing is compiled."""

    def make(**options):
        made = Framer(Names(), **options)
        if request.param != "fast path":
            made._fast_path = None
            made._takes_by_pattern = request.param == "shortcut" and not options.get("split")
        return made

    return make
