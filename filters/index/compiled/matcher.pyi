from ...scan import Names
from ..matcher import Matcher

def CompiledMatcher(names: Names, day_first: bool, sample_room: int) -> Matcher: ...  # noqa: N802
