from ...scan import Names
from ..plain import PlainMatcher

def CompiledMatcher(names: Names, day_first: bool, sample_room: int) -> PlainMatcher: ...  # noqa: N802
