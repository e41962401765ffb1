cimport cython

from seshat.overlay.envelope cimport Envelope

cdef Py_ssize_t GROUP_SIZE


@cython.final
cdef class Submission:
    cdef Envelope envelope
    cdef object then, keys, outcome
    cdef readonly object since


@cython.final
cdef class Appender:
    cdef readonly bint paused
    cdef public object receipts
    cdef object _downstream, _log, _scheduler, _unique, _state, _queue, _draft, _waiting_since
    cdef list _group
    cdef long long _given_up
    cdef bint _busy, _draining

    cpdef submit(self, Envelope envelope, then)
    cpdef _drain_queue(self)
    cpdef _continue(self)

    @cython.locals(submission=Submission, size=Py_ssize_t, envelope=Envelope)
    cdef list _next_group(self)

    @cython.locals(lost=cython.longlong, head=cython.longlong, first=cython.longlong, position=cython.longlong)
    cdef long long _first_needed(self)

    cdef _append(self)

    @cython.locals(submission=Submission, envelopes=list)
    cdef list _prepare_group(self)

    cdef _prepare(self, Submission submission, dict pending, draft)

    @cython.locals(submission=Submission, group=list)
    cpdef _appended(self, error)
