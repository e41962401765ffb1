from libc.stdint cimport uint32_t

from ..values.message cimport LoadedMessage
from .checks cimport Check

# Each gives a Verdict, in which UNKNOWN means that a value cannot be read.
cdef int satisfies(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil
cdef int relates(LoadedMessage* message, const Check* check, uint32_t left, uint32_t right) except -1 nogil
