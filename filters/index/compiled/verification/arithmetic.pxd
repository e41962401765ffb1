from ..values.message cimport Message
from .checks cimport Check

# The Verdict of a comparison between two sums. The message's stack has a record for each variable, from `base`.
cdef int compare_arithmetic(Message* message, const Check* check, size_t base) except -1 nogil
