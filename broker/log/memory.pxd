cimport cython

from seshat.filters.batch cimport Batch
from seshat.overlay.envelope cimport Envelope

cdef Py_ssize_t OVERHEAD


@cython.locals(cost=Py_ssize_t, batch=Batch)
cpdef Py_ssize_t cost_of(Envelope envelope) except -1


@cython.final
cdef class Kept:
    cdef readonly Envelope envelope
    cdef readonly long long last, offset
    cdef readonly double time


@cython.final
cdef class Tail:
    cdef public long long first, head
    cdef public double evicted_time
    cdef list _kept
    cdef public Py_ssize_t _capacity
    cdef Py_ssize_t _oldest
    cdef long long _total, _asked, _asked_offset
    cdef double _latest_time

    cpdef add(self, Envelope envelope)
    cpdef evict_before(self, double time)
    cpdef bint would_evict(self, long long position, long long size) except -1
    cdef Kept _oldest_kept(self)
    cdef _evict(self)


cdef class MemoryLog:
    cdef dict __dict__
    cdef readonly Tail _tail
    cdef public object _follower
    cdef double _retain_for

    @cython.locals(envelope=Envelope)
    cpdef append(self, envelopes, since, then)

    cdef _expire(self)
