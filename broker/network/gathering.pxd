cimport cython


@cython.final
cdef class WriteScheduler:
    cdef public Py_ssize_t limit, size
    cdef public double last_write
    cdef object _waiting
    cdef double _since
    cdef Py_ssize_t _last_size, _due

    cpdef bint may_write_now(self) except -1
    cpdef add(self, gatherer)
