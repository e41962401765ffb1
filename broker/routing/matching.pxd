cimport cython

from seshat.overlay.envelope cimport Envelope

from .slices cimport SliceSize


@cython.final
cdef class SharedMatcher:
    cdef readonly object costs
    cdef readonly SliceSize slice_size
    cdef object _table, _index, _scheduler, _backlog
    cdef double _started, _unbooked

    cpdef match(self, Envelope envelope, replaying=*)

    @cython.locals(started=double)
    cdef _match(self, Envelope envelope, only_of, double max_size)

    @cython.locals(count=Py_ssize_t)
    cpdef matched(self, Envelope envelope, Py_ssize_t readers=*)
