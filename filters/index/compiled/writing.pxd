from libc.stdint cimport uint8_t, uint32_t

from ...scan.lexical cimport Cursor
from .values.message cimport LoadedMessage
from .verification.checks cimport Path

cdef struct Member:
    Cursor key
    size_t key_length
    const Path* path
    const Path* json_path
    bint is_list


cdef class LineWriter:
    cdef Member* members
    cdef size_t count, member_capacity
    cdef uint8_t* data
    cdef size_t size, capacity, limit
    cdef object outputs, bounds

    cdef int write(self, LoadedMessage* message, size_t message_size) except -1
    cdef int put_member(self, LoadedMessage* message, const Member* member) except -1
    cdef int put_value(self, LoadedMessage* message, uint32_t record) except -1
    cdef int put_string(self, Cursor at, Cursor end) except -1
    cdef int put_compact(self, Cursor at, Cursor end) except -1
    cdef int put(self, const void* text, size_t length) except -1
    cdef object batch(self)
