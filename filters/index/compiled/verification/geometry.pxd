from libc.stdint cimport uint32_t

from ..values.message cimport LoadedMessage
from .checks cimport Check

# NO, YES, or UNKNOWN if the value is no place.
cdef int intersects(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil
