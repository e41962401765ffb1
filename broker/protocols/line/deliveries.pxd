from ...network.output cimport OutputQueue
from ...routing.delivery cimport Delivery


cdef class DeliveryWriter:
    cdef public OutputQueue output
    cdef public bint framed
    cdef public object told_position

    cpdef deliver(self, Delivery delivery)
