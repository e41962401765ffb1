cimport cython


@cython.final
cdef class Buffer:
    cdef public object data
    cdef public Py_ssize_t base, end, stalled_at
    cdef public bint finished
    cdef Py_ssize_t _counted, _line, _line_start
    cdef bytes _before
    cdef dict _absent

    cdef bytes _tail(self, Py_ssize_t at)

    @cython.locals(start=Py_ssize_t, end=Py_ssize_t)
    cpdef line_at(self, Py_ssize_t at)

    cpdef bytes slice(self, Py_ssize_t start, Py_ssize_t end)
