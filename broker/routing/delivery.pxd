cimport cython

from seshat.filters.batch cimport Batch
from seshat.overlay.envelope cimport Envelope

cdef Py_ssize_t SHARED_SIZE
cdef tuple ONLY_LINES

cdef Py_ssize_t _size_of(Batch batch, indices) except -1


@cython.final
cdef class RoutedBatch:
    cdef readonly Envelope envelope
    cdef readonly bint can_wait
    cdef readonly Py_ssize_t budget, attempt
    cdef public object selected
    cdef readonly dict renderings, compact_envelopes
    cdef public object changes


@cython.final
cdef class Delivery:
    cdef readonly RoutedBatch batch
    cdef readonly list hits
    cdef readonly object indices
    cdef tuple _by_message
    cdef object _envelope

    cpdef lines(self)

    @cython.locals(whole=Envelope)
    cpdef Envelope compact(self)

    @cython.locals(source=Envelope, count=Py_ssize_t, matches=Py_ssize_t, size=Py_ssize_t)
    cpdef fill_in(self, tuple layouts, Py_ssize_t overhead)
