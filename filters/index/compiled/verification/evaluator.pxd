from libc.stdint cimport uint32_t

from ..values.message cimport LoadedMessage
from .arithmetic cimport Estimate
from .checks cimport Check, Path

# In both, `context` is the record that a bracket is testing, or NONE for the message as a whole.

# NO, YES or UNKNOWN.
cdef int verdict(LoadedMessage* message, const Check* check, uint32_t context) except -1 nogil

# Pushes the records at the end of the path onto the message's stack, in document order.
cdef int resolve(LoadedMessage* message, const Path* path, uint32_t context) except -1 nogil

# Works out a FORMULA, once for each message. False if it has no value.
cdef bint estimate_formula(LoadedMessage* message, const Check* formula, Estimate* result) except -1 nogil
