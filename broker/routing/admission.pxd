cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class Admission:
    cdef readonly object accept, counters
    cdef object _index, _quarantine
    cdef bint _filters

    cpdef admit(self, Envelope envelope)
