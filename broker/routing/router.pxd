cimport cython

from seshat.overlay.envelope cimport Envelope

from .admission cimport Admission, Counters
from .live cimport LiveRouter


@cython.final
cdef class Router:
    cdef dict __dict__  # for the attributes that no message needs
    cdef public object upstream, after_page
    cdef public long long received
    cdef readonly Admission admission
    cdef readonly Counters counters
    cdef readonly object replayer
    cdef readonly set retaining
    cdef readonly dict children
    cdef LiveRouter _live

    @cython.locals(count=Py_ssize_t)
    cpdef publish(self, Envelope envelope, grants, then)


@cython.final
cdef class CountedReceipt:
    cdef Counters _counters
    cdef Py_ssize_t _refused
    cdef object _then
