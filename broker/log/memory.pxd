cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class Tail:
    cdef public object first, head, evicted_time
    cdef list _kept
    cdef Py_ssize_t _capacity, _oldest, _total

    cpdef add(self, Envelope envelope)
    cpdef evict_before(self, time)
    cdef _evict(self)


cdef class MemoryLog:
    cdef public object info, _follower
    cdef readonly Tail _tail
    cdef double _retain_for

    cdef _expire(self)
