# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Queries in the form that compiled code verifies. Each object owns a struct and all that it points to."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memcpy

from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED
from ..values.quantity cimport from_python

from ....tree import position_of


@cython.no_gc
cdef class CompiledPath:
    def __cinit__(self, field, uint32_t number, list names, tuple brackets):
        """`names` and `brackets` have an item for each step: a name's number or 0, and a check or None."""
        cdef Step* steps = <Step*>allocate(len(names) * sizeof(Step))
        cdef CompiledCheck bracket
        self.source, self.brackets = field, brackets
        self.path = Path(number, len(names), steps, False)
        for step, name, bracket in zip(field.steps, names, brackets, strict=True):
            steps[0] = Step(name, step.target, step.deep, position_of(step), NULL)
            if bracket is not None:
                steps.where = &bracket.check
            steps += 1
        self.variable.op, self.variable.number, self.variable.subject = Op.VARIABLE, number, &self.path
        steps = self.path.steps
        self.path.bare = len(names) == 1 and steps.name and steps.target >= EITHER and steps.deep and not (steps.where or steps.position)

    def __dealloc__(self):
        PyMem_Free(self.path.steps)


@cython.no_gc
cdef class CompiledCheck:
    def __cinit__(self, int op, operand=None, int kind=0, int flags=0):
        """The operand is a list of checks, UTF-8 text or a Quantity, as the operation needs."""
        cdef CompiledCheck part
        self.check.op, self.check.kind, self.check.flags = op, kind, flags
        self.check.owner = <PyObject*>self
        if isinstance(operand, bytes):
            self.check.text = <Cursor>memcpy(allocate(len(operand)), <char*>operand, len(operand))
            self.check.count = len(operand)
            self.check.label = hash_bytes(self.check.text, self.check.count, SEED)
        elif isinstance(operand, list):
            self.check.parts = <const Check**>allocate(len(operand) * sizeof(Check*))
            for part in sorted(operand, key=label_of) if op == Op.ONE_OF else operand:
                Py_INCREF(part)
                self.check.parts[self.check.count] = &part.check
                self.check.count += 1
        elif operand is not None:
            self.check.bound = from_python(operand)
            self.check.label = hash_pair(self.check.bound.major, self.check.bound.minor, SEED)

    def __dealloc__(self):
        for index in range(self.check.count if self.check.parts else 0):
            Py_XDECREF(self.check.parts[index].owner)
        PyMem_Free(self.check.parts)
        PyMem_Free(<void*>self.check.text)

    def read_from(self, CompiledPath path not None):
        """Makes this stand for the values of a field. The caller keeps the path alive."""
        self.check.subject = &path.path

    def analyse_by(self, analysis):
        self.check.analysis = analysis

    def allow_slop(self, slop):
        self.check.bound.major = slop

    @property
    def number(self):
        return self.check.number

    @number.setter
    def number(self, uint32_t number):
        self.check.number = number


def label_of(CompiledCheck check not None):
    return check.check.label


cdef void* allocate(size_t size) except NULL:
    cdef void* memory = PyMem_Malloc(size)
    if memory == NULL:
        raise MemoryError
    return memory
