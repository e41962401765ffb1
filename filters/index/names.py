"""Counts the uses of the names that the scanner must record."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ..naming import TOP_LEVEL
from ..tree import Field, NthStep, StepTarget, fields_of, outer_conditions


class NameUses:
    """The names in some fields. `on_first` and `on_last` hear when a name's use begins and ends."""

    def __init__(self, on_first: Callable[[str], object], on_last: Callable[[str], object]) -> None:
        self._counts: Counter[str] = Counter()
        self._on_first, self._on_last = on_first, on_last

    def __len__(self) -> int:
        return len(self._counts)

    def acquire(self, field: Field) -> None:
        self.acquire_names(_names_in(field))

    def release(self, field: Field) -> None:
        self.release_names(_names_in(field))

    def acquire_names(self, names: Iterable[str]) -> None:
        for name in names:
            self._counts[name] += 1
            if self._counts[name] == 1:
                self._on_first(name)

    def release_names(self, names: Iterable[str]) -> None:
        for name in names:
            self._counts[name] -= 1
            if not self._counts[name]:
                del self._counts[name]
                self._on_last(name)


def _names_in(field: Field, outermost: bool = True) -> Iterator[str]:
    """Yields the names to record for a field. The scanner always records the root, so `/*` needs no `*`."""
    for index, step in enumerate(field.steps):
        if step.name != "*" or step.deep or index or not outermost:
            yield step.name
        elif len(field.steps) > 1 or step.target is not StepTarget.ELEMENT:
            yield TOP_LEVEL
        if step.deep and isinstance(step, NthStep):  # to tell which are siblings, their parents must be known
            yield "*"
        if step.where is not None:
            for condition in outer_conditions(step.where):
                for inner in fields_of(condition):
                    yield from _names_in(inner, False)
