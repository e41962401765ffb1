cimport cython

from .slices cimport SliceSize


@cython.final
cdef class SharedMatcher:
    cdef readonly object costs
    cdef readonly SliceSize slice_size
    cdef object _table, _index, _scheduler, _backlog
    cdef double _started, _unbooked

    @cython.locals(started=double)
    cpdef match(self, envelope, replaying=*)

    cpdef matched(self, envelope)
