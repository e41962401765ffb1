cimport cython


@cython.final
cdef class LinkWriter:
    cdef object _transport
    cdef long long _max_pending, _largest
    cdef list _unsent
    cdef double _last_write

    cdef _written(self, long long size)
