from libc.stdint cimport int64_t, uint32_t

from .memory cimport NumberList

cdef enum:
    IN_LOOKUP = 0x40000000  # marks an account that is the number of a branch, not a handle
    # The effort of some kinds of work. A unit is very roughly 10 ns.
    CHECK_EFFORT = 4
    PYTHON_EFFORT = 200

cdef double PYTHON_SECONDS, PYTHON_BYTE_SECONDS  # that Python may take for a value, and for a byte of it

cdef struct Timer:
    int64_t effort_left  # before the next look at the clock
    uint32_t account  # what the work is being done for
    const double* deadline  # NULL if the run has no meter
    double last_check
    double uncharged  # seconds of earlier runs since then
    NumberList charges  # pairs of an account and microseconds

cdef int start_timing(Timer* timer, meter) except -1
cdef void stop_timing(Timer* timer) noexcept
cdef int check_clock(Timer* timer) except -1 nogil
cdef int check_long_step(Timer* timer, double seconds) except -1 nogil


cdef inline int spend(Timer* timer, size_t effort) except -1 nogil:
    """Counts work that has been done. Raises OverBudgetError once the meter's deadline has passed."""
    timer.effort_left -= effort
    return check_clock(timer) if timer.effort_left < 0 else 0
