cimport cython

from seshat.filters.batch cimport Batch
from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class Intake:
    cdef readonly object router, limits, names
    cdef readonly Py_ssize_t messages, size
    cdef object _room

    cpdef release(self, Py_ssize_t messages, Py_ssize_t size)


@cython.final
cdef class Publisher:
    cdef readonly Intake intake
    cdef public object grants, totals, refusal_reason, on_refusal
    cdef readonly Py_ssize_t outstanding
    cdef readonly bint blocked
    cdef object _warn, _settled, _failure
    cdef double _time_used

    @cython.locals(count=Py_ssize_t, cost=Py_ssize_t, intake=Intake)
    cpdef publish(self, topic, Batch batch)
