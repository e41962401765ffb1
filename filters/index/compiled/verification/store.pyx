# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Holds the checks of all queries. Equal conditions and fields are stored once, and so evaluated once for a message."""

from libc.stdint cimport uint32_t
from libc.stdlib cimport free

from ..support.memory cimport NumberList, append
from .checks cimport EVERY, PLACES, Check, CompiledCheck, CompiledPath, Op

from .... import tree
from ....operators import find
from ...names import NameUses
from . import compiler, lists

cdef Py_ssize_t MIN_ALTERNATIVES = lists.MIN_ALTERNATIVES
cdef object Arithmetic = tree.Arithmetic, And = tree.And, Condition = tree.Condition, Not = tree.Not, Or = tree.Or
cdef object fields_of = tree.fields_of, compile_condition = compiler.compile_condition


cdef class CheckStore:
    """The compiled conditions and fields. Each has a number below `limit`, for caching its outcome."""

    def __cinit__(self, dict numbers not None, add_name, remove_name):
        """`numbers` gives the number of each name, once `add_name` has been called for it."""
        self.numbers, self.name_uses = numbers, NameUses(add_name, remove_name)
        self.paths, self.path_tuples, self.conditions, self.limit = {}, {}, {}, 1
        self.axes = b""

    def __dealloc__(self):
        free(self.vacant.items)

    def __len__(self):
        return len(self.paths) + len(self.conditions) + len(self.name_uses) + self.limit - 1

    cdef CompiledCheck acquire(self, query):
        """Returns the query's check, whose `source` is an equal query built from the shared conditions."""
        cdef CompiledCheck check
        cdef list parts
        if type(query) is Condition:
            check = self.conditions.get(query) or self.compile(query)
            check.uses += 1
            return check
        if type(query) is Not:
            check = self.acquire(query.part)
            return group(Op.NOT, [check], Not(check.source))
        if type(query) is Or and len(query.parts) >= MIN_ALTERNATIVES:
            return group(Op.ANY, [self.acquire(part) for part in lists.with_lists(query.parts)], query)
        parts = [self.acquire(part) for part in query.parts]
        source = query
        for check, part in zip(parts, query.parts):
            if check.source is not part:
                source = type(query)(tuple([check.source for check in parts]))
                break
        return group(Op.ALL if type(query) is And else Op.ANY, parts, source)

    cdef int release(self, CompiledCheck check) except -1:
        cdef uint32_t index
        if check.paths is None:
            for index in range(check.check.count):
                self.release(<CompiledCheck>check.check.parts[index].owner)
            return 0
        check.uses -= 1
        if check.uses == 0:
            del self.conditions[check.source]
            for path in check.paths:
                self.release_path(path)
            if check.check.flags & PLACES:
                self.count_place_reader(-1)
            if check.formula is not None:
                self.release(check.formula)
            self.give_back(check.check.number)
        return 0

    cdef CompiledCheck compile(self, condition):
        cdef tuple paths = tuple([self.acquire_path(field) for field in fields_of(condition)])
        cdef CompiledPath first = paths[0] if paths else None
        if len(paths) == 1:
            paths = self.path_tuples[first.source]
        if paths and condition.subject is not first.source and condition.subject == first.source:  # keep one copy
            condition = Condition(condition.operator, first.source, condition.operands, condition.every)
        cdef CompiledCheck check = compile_condition(condition, paths)
        check.source, check.paths, check.check.number = condition, paths, self.take_number()
        check.check.flags |= EVERY if condition.every else 0
        if paths:
            check.check.subject = &first.path
        if find(condition.operator).reads_places:
            check.check.flags |= PLACES
            self.count_place_reader(1)
        if type(condition.subject) is Arithmetic and tree.has_only_literals(condition):
            check.formula = self.acquire_formula(condition.subject)
        self.conditions[condition] = check
        return check

    cdef int count_place_reader(self, int change) except -1:
        names = compiler.coordinate_names()
        self.place_readers += change
        if self.place_readers == 0:
            self.name_uses.release_names(names)
            self.axes = b""
        elif not self.axes:
            self.name_uses.acquire_names(names)
            axes = bytearray(1 + max([self.numbers[name] for name in names]))
            for name, axis in names.items():
                axes[self.numbers[name]] = 1 + axis
            self.axes = bytes(axes)
        return 0

    cdef CompiledCheck acquire_formula(self, formula):
        cdef CompiledCheck check = self.conditions.get(formula)
        if check is None:
            paths = tuple([self.acquire_path(field) for field in dict.fromkeys(tree.fields_in(formula))])
            check = self.conditions[formula] = compiler.compile_formula(formula, paths)
            check.source, check.paths, check.check.number = formula, paths, self.take_number()
        check.uses += 1
        return check

    cdef const Check* subject(self, field_or_formula) except NULL:
        """Returns what the tree keeps, to find the values that a branch of ranges is about."""
        if type(field_or_formula) is Arithmetic:
            return &(<CompiledCheck>self.conditions[field_or_formula]).check
        return &(<CompiledPath>self.paths[field_or_formula]).variable

    cdef CompiledPath acquire_path(self, field):
        cdef CompiledPath path = self.paths.get(field)
        if path is None:
            self.name_uses.acquire(field)
            names = [0 if step.name == "*" else self.numbers[step.name] for step in field.steps]
            brackets = tuple([None if step.where is None else self.bracket(step.where) for step in field.steps])
            path = self.paths[field] = CompiledPath(field, self.take_number(), names, brackets)
            self.path_tuples[field] = (path,)
        path.uses += 1
        return path

    cdef int release_path(self, CompiledPath path) except -1:
        cdef CompiledCheck bracket
        path.uses -= 1
        if path.uses:
            return 0
        del self.paths[path.source], self.path_tuples[path.source]
        for bracket in path.brackets:
            if bracket is not None:
                self.release(bracket)
                self.give_back(bracket.check.number)
        self.name_uses.release(path.source)
        return self.give_back(path.path.number)

    cdef CompiledCheck bracket(self, query):
        cdef CompiledCheck bracket = group(Op.ALL, [self.acquire(query)], query)
        bracket.check.number = self.take_number()
        return bracket

    cdef uint32_t take_number(self) noexcept:
        if self.vacant.count:
            self.vacant.count -= 1
            return self.vacant.items[self.vacant.count]
        self.limit += 1
        return self.limit - 1

    cdef int give_back(self, uint32_t number) except -1:
        append(&self.vacant, number)
        if self.vacant.count == self.limit - 1:
            free(self.vacant.items)
            self.paths, self.conditions, self.vacant, self.limit = {}, {}, NumberList(NULL, 0, 0), 1
        return 0


cdef CompiledCheck group(int op, list parts, source):
    """Joins checks. Those that need Python go last, where the others may make them unnecessary."""
    cdef CompiledCheck part
    cdef list in_python = [part for part in parts if part.calls_python]
    if in_python:
        parts = [part for part in parts if not part.calls_python] + in_python
    cdef CompiledCheck check = CompiledCheck.__new__(CompiledCheck, op, parts)
    check.source, check.calls_python = source, len(in_python) > 0
    return check
