cimport cython

from seshat.overlay.envelope cimport Envelope

from .admission cimport Counters
from .backlog cimport Backlog
from .cursor cimport Cursor
from .delivery cimport Delivery, RoutedBatch
from .matching cimport SharedMatcher
from .subscription_index cimport BatchMatches, SubscriptionIndex


@cython.final
cdef class LiveRouter:
    cdef public long long position
    cdef public bint can_wait
    cdef readonly Backlog backlog
    cdef readonly SharedMatcher matcher
    cdef readonly object topic_counts
    cdef SubscriptionIndex _shared
    cdef Counters _counters
    cdef dict _isolated
    cdef object _cursors, _scheduler

    cpdef receive(self, page)
    cdef BatchMatches _match(self, Envelope part)
    cdef _finish(self, Envelope envelope)
    cdef _skip_to(self, long long position)

    @cython.locals(first=cython.longlong, count=Py_ssize_t, deliveries=list, cursor=Cursor, delivery=Delivery)
    cdef _give(self, Envelope part, BatchMatches matches)
