from ....scan.lexical cimport Cursor
from .quantity cimport Quantity

cdef Quantity read_number(Cursor at, Cursor end) noexcept nogil
cdef Quantity read_boolean(Cursor at, Cursor end) noexcept nogil


cdef inline bint is_digit(unsigned char byte) noexcept nogil:
    return <unsigned char>(byte - c'0') < 10
