cimport cython


@cython.final
cdef class Batch:
    cdef public object data, bounds, scan, headers, time
