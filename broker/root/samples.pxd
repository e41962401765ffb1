cimport cython

from seshat.overlay.envelope cimport Envelope


@cython.final
cdef class TopicSamples:
    cdef readonly object batches
    cdef Py_ssize_t _size

    @cython.locals(oldest=Envelope)
    cdef add(self, Envelope envelope)


@cython.final
cdef class Samples:
    cdef dict _topics

    @cython.locals(topic=TopicSamples)
    cpdef add(self, Envelope envelope)
