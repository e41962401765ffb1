cimport cython

from seshat.overlay.envelope cimport Envelope

from .backlog cimport Backlog
from .delivery cimport Delivery, RoutedBatch
from .matching cimport SharedMatcher


@cython.final
cdef class LiveRouter:
    cdef public long long position
    cdef public bint can_wait
    cdef readonly Backlog backlog
    cdef readonly SharedMatcher matcher
    cdef readonly object topic_counts
    cdef object _table, _cursors, _counters, _scheduler

    cdef _skip_to(self, long long position)

    @cython.locals(count=Py_ssize_t, delivery=Delivery)
    cdef _give(self, Envelope part, matches)
