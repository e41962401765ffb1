from ..values.message cimport LoadedMessage
from ..values.quantity cimport Quantity
from .checks cimport Check

cdef struct Estimate:
    double value
    double error  # infinite, or not a number, if nothing can be said

cdef Estimate estimate(const Quantity* quantity) noexcept nogil

# For both, the message's stack has the record of each variable, from `base` on. `calculate` is false for unknown.
cdef bint calculate(LoadedMessage* message, const Check* term, size_t base, Estimate* result) except -1 nogil
cdef int compare_sums(LoadedMessage* message, const Check* check, size_t base) except -1 nogil
