cimport cython


@cython.final
cdef class Subscriber:
    cdef public object sink, grants
    cdef readonly object subscriptions
    cdef readonly bint closed
    cdef object _router, _max_subscriptions, _cursor, _watches, _leader
    cdef dict _watchers, _replays, _located
    cdef bint _full, _begun
