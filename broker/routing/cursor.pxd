cimport cython


@cython.final
cdef class Cursor:
    cdef public object kind, consumer, grants, subscriptions, state, widen, owner, _router
    cdef public bint is_link
    cdef public long long floor
    cdef public double spent_up_to
    cdef object _fetching
    cdef bint _held, _reports_gap


@cython.final
cdef class RoutedSubscription:
    cdef public Cursor cursor
    cdef public object name, requested, interest, serial, state, text
    cdef public long long start, matches
    cdef public bint sql
    cdef public double seconds
