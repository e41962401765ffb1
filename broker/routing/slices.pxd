cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class SliceSize:
    cdef public Py_ssize_t messages
    cdef Py_ssize_t _limit

    cpdef adapt(self, Py_ssize_t count, double seconds)

    @cython.locals(count=Py_ssize_t, longest=Py_ssize_t)
    cpdef Envelope cut(self, Envelope envelope, Py_ssize_t start, Py_ssize_t max_bytes=*)
