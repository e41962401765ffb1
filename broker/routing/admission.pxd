cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class Counters:
    cdef public long long messages_in, messages_out, rejected, refused, duplicates


@cython.final
cdef class Admission:
    cdef readonly object accept
    cdef readonly Counters counters
    cdef object _index, _quarantine, _scheduler, _backlog, _new, _old, _as_one

    @cython.locals(envelope=Envelope)
    cpdef admit_page(self, page)
