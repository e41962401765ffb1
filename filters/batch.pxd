cimport cython


@cython.final
cdef class Batch:
    cdef readonly object data, bounds
    cdef readonly Py_ssize_t count, body_size
    cdef public Batch headers
    cdef public object scan, time

    cpdef bint is_compact(self) except -1
    cpdef Batch compact(self)
    cdef bint _has_own_data(self) except -1
