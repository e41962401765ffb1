cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class BatchMatches:
    cdef readonly dict indices, subscriptions
    cdef readonly object changes


@cython.final
cdef class SubscriptionIndex:
    cdef public bint in_thread, outdated
    cdef public dict changes
    cdef readonly dict by_handle
    cdef readonly object meter
    cdef object _index, _topics, _topics_of_changes
    cdef dict _handles, _places, _known_globs

    cpdef BatchMatches match(self, Envelope envelope, meter, only_of=*)
