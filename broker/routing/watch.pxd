cimport cython


@cython.final
cdef class Watch:
    cdef readonly object name, topics, options, sink, pacer
    cdef public object on_failure
    cdef bint _wants_gone
    cdef object _max_held
