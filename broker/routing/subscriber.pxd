cimport cython


@cython.final
cdef class Subscriber:
    cdef dict __dict__  # for the attributes that no delivery needs
    cdef public object sink
    cdef object _watches
    cdef dict _watchers
