cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class Tail:
    cdef public object first, head, evicted_time
    cdef list _kept
    cdef public Py_ssize_t _capacity
    cdef Py_ssize_t _oldest, _total

    cpdef add(self, Envelope envelope)
    cpdef evict_before(self, time)
    cdef _evict(self)


cdef class MemoryLog:
    cdef dict __dict__
    cdef readonly Tail _tail
    cdef double _retain_for

    cdef _expire(self)
