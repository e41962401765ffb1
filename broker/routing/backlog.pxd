cimport cython


@cython.final
cdef class Backlog:
    cdef readonly object work
    cdef readonly bint hurried
    cdef object _scheduler, _set_behind
    cdef bint _behind, _scheduled

    cpdef add(self, work)
    cpdef _run_time_slice(self)
    cdef bint _run(self, double deadline) except -1
