cimport cython

from seshat.overlay.envelope cimport Envelope

from .slices cimport SliceSize


@cython.final
cdef class SharedMatcher:
    cdef readonly object costs
    cdef readonly SliceSize slice_size
    cdef object _table, _index, _scheduler, _backlog
    cdef double _started, _unbooked

    @cython.locals(started=double)
    cpdef match(self, Envelope envelope, replaying=*)

    @cython.locals(count=Py_ssize_t)
    cpdef matched(self, Envelope envelope)
