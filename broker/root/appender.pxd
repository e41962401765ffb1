cimport cython


@cython.final
cdef class Appender:
    cdef readonly bint paused
    cdef public object receipts
    cdef object _downstream, _log, _scheduler, _unique, _state, _queue, _waiting_since, _given_up
    cdef bint _busy, _draining

    cpdef _drain_queue(self)
    cpdef _continue(self)
    cdef list _next_group(self)
    cdef _first_needed(self)
    cdef _append(self, list group)
    cdef _prepare(self, submission, dict pending, draft)
