cimport cython

from seshat.overlay.envelope cimport Envelope

from .samples cimport Samples


@cython.final
cdef class Root:
    cdef dict __dict__  # for the attributes that no message needs
    cdef readonly object state
    cdef object _downstream
    cdef Samples _samples
    cdef bint _started

    cpdef committed(self, Envelope envelope)
