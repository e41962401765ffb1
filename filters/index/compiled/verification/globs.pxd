from libc.stdint cimport uint8_t

from ....scan.lexical cimport Cursor
from .checks cimport Check

cdef extern from "substrings.h" nogil:
    Cursor find_part(Cursor text, size_t length, Cursor part, size_t size)

cdef bint fits(const Check* pattern, Cursor at, Cursor end) noexcept nogil


cdef inline bint starts_character(uint8_t byte) noexcept nogil:
    return byte & 0xC0 != 0x80
