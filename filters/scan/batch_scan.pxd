from libc.stdint cimport uint32_t

from .lexical cimport Cursor
from .names cimport Names
from .records cimport Record, Records
from .transcoding cimport Converter

cdef struct Scanned:
    # One message of a batch.
    Cursor text      # what its records' spans count from: the message itself, its copy or its stand-in
    uint32_t length  # of that text
    uint32_t count   # of its records; 0 for a malformed message, and for one that is deferred
    size_t first     # its first record in `Scan.records`
    Cursor start     # the message's own bytes, if the framer made the scan
    Cursor end


cdef class Scan:
    cdef Scanned* messages  # in the batch's order
    cdef size_t count
    cdef Records records
    cdef Names names
    cdef unsigned long long version
    cdef int depth  # the limit that it applied
    cdef readonly dict errors  # by index, for each malformed message
    cdef dict deferred  # by index, the headers of each message that only `expanded` gives the records of
    cdef Converter converter
    cdef size_t capacity
    cdef bint is_part  # of another scan, which owns `records`
    cdef bint has_headers  # the records of the batch's headers were added
    cdef readonly bint has_json  # among bare messages that the framer took
    cdef list owners  # of the memory that `messages` points into

    cdef bint append(self, Cursor text, size_t length, size_t first) noexcept nogil
    cdef int stand_in(self, size_t index) except -1
    cdef Scan expanded(self, size_t index)
