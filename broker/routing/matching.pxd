cimport cython

from seshat.overlay.envelope cimport Envelope

from .slices cimport SliceSize
from .subscription_index cimport BatchMatches, SubscriptionIndex


@cython.final
cdef class SharedMatcher:
    cdef readonly object costs
    cdef readonly SliceSize slice_size
    cdef SubscriptionIndex _index
    cdef object _table, _scheduler, _backlog
    cdef double _started, _unbooked
    cdef long long _messages, _bytes

    cpdef BatchMatches match(self, Envelope envelope, replaying=*)

    @cython.locals(started=double)
    cdef BatchMatches _match(self, Envelope envelope, only_of)

    @cython.locals(count=Py_ssize_t)
    cpdef matched(self, Envelope envelope, Py_ssize_t readers=*)
