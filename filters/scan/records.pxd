# What the scanner notes about a message, and all that the index knows of it.

from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.stdlib cimport realloc

cdef enum:
    ATTRIBUTE = 1  # else an element
    ENCODED = 2    # the span may hold markup, references or line ends to normalise: decode it before use
    HEADER = 4     # one of the message's headers, and neither an element nor an attribute
    JSON = 8       # the span is JSON: a number, true, false or nothing, unless one of the next three is set
    STRING = 16    # what stands between the quotes
    OBJECT = 32    # with its braces
    MEMBER = 64    # a dotted key and its value, which make up the object that a part of the key stands for
    ALSO_ATTRIBUTE = 128  # an element that is an attribute too: an object whose key starts with "@"

cdef struct Record:
    # The root, or an element or attribute with a wanted name. A message's records are in document order,
    # the root first, and an element comes before its attributes. Headers come last.
    uint32_t name    # its number in `Names`, or 0 for a name that no query uses
    uint32_t start   # the span of the content or the attribute's value, untrimmed, from the message's start
    uint32_t end
    int32_t parent   # the nearest recorded ancestor, counted from the message's first record; -1 for the root
    uint16_t depth   # the root is at 1, and an attribute is one deeper than its element
    uint16_t flags

cdef struct Records:
    # A growable buffer. It starts as all zeros, and its owner frees `items`.
    Record* items
    size_t count
    size_t capacity


cdef inline bint append_record(Records* records, Record record) noexcept nogil:
    """Return False if memory has run out."""
    cdef Record* grown
    if records.count == records.capacity:
        grown = <Record*>realloc(records.items, (2 * records.capacity + 64) * sizeof(Record))
        if grown == NULL:
            return False
        records.items, records.capacity = grown, 2 * records.capacity + 64
    records.items[records.count] = record
    records.count += 1
    return True
