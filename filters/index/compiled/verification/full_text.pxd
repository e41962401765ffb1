from ..values.message cimport Message
from ..values.words cimport Words
from .checks cimport Check

# The Verdict of one clause of a full-text query on one value's words.
cdef int searches(Message* message, const Check* check, Words* words) except -1 nogil
