cimport cython


@cython.final
cdef class Watches:
    cdef object _router, _grants, _progress, _unsubscribe
    cdef dict _by_name, _bases, _snapshots

    @cython.locals(others=list, hit=tuple)
    cpdef deliver(self, delivery)
