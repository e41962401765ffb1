from libc.stdint cimport uint8_t, uint16_t

from .lexical cimport Cursor, starts
from .names cimport NameTable
from .records cimport Records
from .scanner cimport Outcome
from .templates cimport Template

cdef enum:
    MAX_DECLARATION = 128
    PADDING = 32  # spaces after a copy, as a template looks beyond a message's end

cdef struct Converter:
    # Makes and owns UTF-8 copies of messages. It starts as all zeros, and ends with `free_copies`.
    Cursor text     # what the latest message's records count from: the message itself, or its copy
    size_t length   # of that text
    const uint16_t* page  # see code_pages.py
    bint expected   # a message needed a copy, so others in the same encoding get one without a first try
    bint inherited  # the messages have no declaration, and are in the encoding of their document
    uint8_t declaration[MAX_DECLARATION]  # which chose the page
    size_t declared  # its length
    uint8_t* block  # starts with the address of the block before it
    size_t size
    size_t used

cdef int inherit_encoding(Converter* converter, str codec) except -1
cdef void reuse_copies(Converter* converter) noexcept nogil
cdef void free_copies(Converter* converter) noexcept nogil

# These two copy one whole message, set `text` and `length`, and return whether they could.
cdef bint copy_declared(Converter* converter, Cursor start, Cursor end) noexcept nogil
cdef bint copy_utf16(Converter* converter, Cursor at, Cursor end) noexcept nogil

# As `scan_next_in_run`, on a copy. If the outcome is WHOLE, it has set `text` and `length`.
cdef Outcome scan_next_copy(
    Converter* converter, Template* template, Cursor start, Cursor end, int max_depth,
    const NameTable* names, Records* records, Cursor* after,
) noexcept nogil


cdef inline bint has_same_encoding(const Converter* converter, Cursor start, Cursor end) noexcept nogil:
    if converter.inherited:
        return True
    return converter.declared and starts(start, end, <const char*>converter.declaration, converter.declared)


cdef inline bint expects_copy(const Converter* converter, Cursor start, Cursor end) noexcept nogil:
    return converter.expected and has_same_encoding(converter, start, end)
