cimport cython

cdef Py_ssize_t FANOUT


@cython.final
cdef class Buckets:
    cdef readonly dict held

    cpdef add(self, tuple name, tuple entry)
    cpdef remove(self, tuple name, tuple entry)
    cpdef below(self, tuple name, tuple point)


@cython.final
cdef class PointTree:
    cdef list _entries, _branches
    cdef tuple _floor

    @cython.locals(upper=PointTree)
    cpdef add(self, tuple entry)

    cpdef remove(self, tuple entry)

    @cython.locals(at=Py_ssize_t, branch=PointTree, upper=PointTree)
    cdef _insert(self, tuple entry)

    cdef PointTree _split(self)
    cpdef tuple _least(self)
