"""Compiles queries so that equal conditions, and equal fields, are stored once and worked out once."""

from array import array
from collections import defaultdict
from operator import attrgetter

from msgspec.structs import replace

from ....operators import find
from ....tree import And, Condition, Field, Literal, Not, Or, Query, fields_of
from .checks import CompiledCheck, CompiledPath, Op
from .compiler import compile_condition

MANY = 16  # alternatives; so many equalities on one field are looked up, not tried in turn


class CheckStore:
    """Each shared piece has a number below `limit`, under which a message remembers its outcome."""

    def __init__(self, names: dict[str, int]) -> None:
        """`names` gives the number of each name that a query uses."""
        self.paths: dict[Field, CompiledPath] = {}
        self.limit = 1
        self._names = names
        self._alone: dict[Field, tuple[CompiledPath]] = {}  # for all conditions on one field to share
        self._conditions: dict[Condition, CompiledCheck] = {}
        self._free_numbers = array("I")

    def __len__(self) -> int:
        return len(self.paths) + len(self._conditions) + self.limit - 1

    def acquire(self, query: Query) -> CompiledCheck:
        """The check's `source` is an equal query, built from the shared conditions."""
        if isinstance(query, Condition):
            check = self._conditions.get(query) or self._compile(query)
            check.uses += 1
            return check
        if isinstance(query, Not):
            part = self.acquire(query.part)
            return _group(Op.NOT, [part], Not(part.source))
        if isinstance(query, Or) and len(query.parts) >= MANY:
            return _group(Op.ANY, list(map(self.acquire, _gathered(query.parts))), query)
        parts = list(map(self.acquire, query.parts))
        source = type(query)(tuple([part.source for part in parts]))
        return _group(Op.ALL if isinstance(query, And) else Op.ANY, parts, source)

    def release(self, check: CompiledCheck) -> None:
        if check.paths is None:
            for part in check.parts:
                self.release(part)
            return
        check.uses -= 1
        if not check.uses and isinstance(check.source, Condition):
            del self._conditions[check.source]
            for path in check.paths:
                self._release_path(path)
            self._give_back(check.number)

    def _compile(self, condition: Condition) -> CompiledCheck:
        paths = tuple(map(self._acquire_path, fields_of(condition)))
        if isinstance(condition.subject, Field) and condition.subject is not paths[0].source:  # keep one copy
            condition = replace(condition, subject=paths[0].source)
        check = compile_condition(condition, self._alone[paths[0].source] if len(paths) == 1 else paths)
        check.source, check.number = condition, self._take_number()
        self._conditions[condition] = check
        return check

    def _acquire_path(self, field: Field) -> CompiledPath:
        path = self.paths.get(field)
        if path is None:
            names = [0 if step.name == "*" else self._names[step.name] for step in field.steps]
            brackets = tuple(
                [None if step.where is None else self._bracket(step.where) for step in field.steps]
            )
            path = self.paths[field] = CompiledPath(field, self._take_number(), names, brackets)
            self._alone[field] = (path,)
        path.uses += 1
        return path

    def _release_path(self, path: CompiledPath) -> None:
        path.uses -= 1
        if not path.uses:
            del self.paths[path.source], self._alone[path.source]
            for bracket in filter(None, path.brackets):
                self.release(bracket)
                self._give_back(bracket.number)
            self._give_back(path.number)

    def _bracket(self, query: Query) -> CompiledCheck:
        bracket = _group(Op.ALL, [self.acquire(query)], query)
        bracket.number = self._take_number()
        return bracket

    def _take_number(self) -> int:
        if self._free_numbers:
            return self._free_numbers.pop()
        self.limit += 1
        return self.limit - 1

    def _give_back(self, number: int) -> None:
        self._free_numbers.append(number)
        if len(self._free_numbers) == self.limit - 1:
            self.paths, self._conditions, self._free_numbers, self.limit = {}, {}, array("I"), 1


def _group(op: Op, parts: list[CompiledCheck], source: Query) -> CompiledCheck:
    """What needs Python goes last, where the other parts may spare it."""
    check = CompiledCheck(op, sorted(parts, key=attrgetter("asks")))
    check.source, check.asks = source, any(part.asks for part in parts)
    return check


def _gathered(alternatives: tuple[Query, ...]) -> list[Query]:
    """Joins the alternatives that can be one list, so that `a = 1 | a = 2` becomes `a IN (1, 2)`."""
    others: list[Query] = []
    lists: dict[tuple[str, Field], list[Condition]] = defaultdict(list)
    for part in alternatives:
        match part:
            case Condition(name, Field() as field, (Literal() as literal,), False) if literal.text and (
                list_operator := find(name).list_operator
            ):
                lists[list_operator, field].append(part)
            case _:
                others.append(part)
    return [each[0] if len(each) == 1 else _as_list(*key, each) for key, each in lists.items()] + others


def _as_list(operator: str, field: Field, members: list[Condition]) -> Condition:
    literals = sorted([member.operands[0] for member in members], key=attrgetter("kind"))
    return Condition(operator, field, tuple(literals))
