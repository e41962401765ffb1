cimport cython

from seshat.filters.batch cimport Batch
from seshat.overlay.envelope cimport Envelope

from ..routing.router cimport Router

cdef Py_ssize_t BATCH_COST


@cython.final
cdef class Intake:
    cdef readonly Router router
    cdef readonly object limits, names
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

    cpdef settle(self, Py_ssize_t count, Py_ssize_t cost, receipt)


@cython.final
cdef class PendingBatch:
    cdef Publisher _publisher
    cdef Py_ssize_t _count, _cost
