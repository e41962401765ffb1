from libc.stdint cimport uint32_t

from ..support.memory cimport NumberList
from .checks cimport Check, CompiledCheck, CompiledPath


cdef class CheckStore:
    cdef dict paths  # by field
    cdef dict path_tuples  # a tuple of just the path, for all conditions on one field to share
    cdef uint32_t limit
    cdef dict conditions  # and formulas
    cdef dict numbers
    cdef object name_uses
    cdef size_t place_readers  # conditions, for which the scanner must record coordinates
    cdef bytes axes  # see LoadedMessage
    cdef NumberList vacant  # numbers below `limit`

    cdef CompiledCheck acquire(self, query)
    cdef int release(self, CompiledCheck check) except -1
    cdef CompiledCheck compile(self, condition)
    cdef int count_place_reader(self, int change) except -1
    cdef CompiledCheck acquire_formula(self, formula)
    cdef const Check* subject(self, field_or_formula) except NULL
    cdef CompiledPath acquire_path(self, field)
    cdef int release_path(self, CompiledPath path) except -1
    cdef CompiledCheck bracket(self, query)
    cdef uint32_t take_number(self) noexcept
    cdef int give_back(self, uint32_t number) except -1
