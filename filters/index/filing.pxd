cimport cython


@cython.final
cdef class _Planner:
    cdef object uses
    cdef Py_ssize_t near_routes
    cdef set distinctive


cdef list _without_repeats(list keys)
