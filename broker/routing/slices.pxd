cimport cython


@cython.final
cdef class SliceSize:
    cdef public Py_ssize_t messages
    cdef Py_ssize_t _limit

    cpdef adapt(self, Py_ssize_t count, double seconds)

    @cython.locals(count=Py_ssize_t, longest=Py_ssize_t)
    cpdef cut(self, envelope, Py_ssize_t start, Py_ssize_t max_bytes=*)
