cimport cython

from seshat.overlay.envelope cimport Envelope

from ..routing.delivery cimport Delivery, RoutedBatch


@cython.final
cdef class ChildStream:
    cdef public object sent
    cdef object _link

    cpdef deliver(self, Delivery delivery)
    cdef _send(self, last, tuple envelopes)


@cython.locals(batch=RoutedBatch)
cpdef Envelope envelope_of(Delivery delivery)
