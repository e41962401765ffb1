# cython: boundscheck=False, cdivision=True, auto_pickle=False
"""Serves a run's `MatchMeter`. Reading the clock costs as much as a check, so it is read only after some effort."""

from cpython cimport array
from cpython.time cimport monotonic

from .memory cimport append

from ...meter import OverBudgetError, let_other_threads_run

cdef extern from "Python.h" nogil:
    bint PyGILState_Check()

cdef enum:
    EFFORT_BETWEEN_CHECKS = 4000

cdef double LONG_STEP = 0.2  # seconds
PYTHON_SECONDS, PYTHON_BYTE_SECONDS = 2e-5, 2e-7


cdef int start_timing(Timer* timer, meter) except -1:
    """The caller keeps the meter alive until `stop_timing`."""
    timer.deadline, timer.charges.count = NULL, 0
    if meter is not None:
        timer.deadline, timer.last_check = (<array.array?>meter.deadline_cell).data.as_doubles, monotonic()
    return 0


cdef void stop_timing(Timer* timer) noexcept:
    if timer.deadline:  # runs that are each too short for a sample are charged together
        timer.uncharged += monotonic() - timer.last_check


cdef int check_clock(Timer* timer) except -1 nogil:
    timer.effort_left = EFFORT_BETWEEN_CHECKS
    if PyGILState_Check():
        with gil:
            let_other_threads_run()
    if timer.deadline == NULL:
        return 0
    cdef double now = monotonic()
    charge(timer, now - timer.last_check + timer.uncharged)
    timer.last_check, timer.uncharged = now, 0
    return give_up() if now > timer.deadline[0] else 0


cdef int check_long_step(Timer* timer, double seconds) except -1 nogil:
    """Gives up before a step that cannot be cut short, if it is long and may end after the deadline."""
    if seconds < LONG_STEP or timer.deadline == NULL or monotonic() + seconds < timer.deadline[0]:
        return 0
    charge(timer, LONG_STEP)
    return give_up()


cdef int charge(Timer* timer, double seconds) except -1 nogil:
    append(&timer.charges, timer.account)
    return append(&timer.charges, <uint32_t>min(seconds * 1e6 + 0.5, 4e9))


cdef int give_up() except -1 with gil:
    raise OverBudgetError
