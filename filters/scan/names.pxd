from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp

from .lexical cimport Cursor, hash_name

cdef struct NameEntry:
    Cursor name
    uint32_t length
    uint32_t next  # the next entry of the same bucket, or 0

cdef struct NameTable:
    uint64_t lengths[64]  # by first byte, a bit for each length: turns most names away without hashing
    NameEntry* entries        # by number
    uint32_t* buckets
    uint32_t capacity     # of both; a power of two
    bint everything       # "*" is wanted


cdef class Names:
    cdef NameTable table
    cdef readonly uint64_t version
    cdef dict _held
    cdef list _free

    cdef int _grow(self) except -1
    cdef void _link(self, uint32_t number) noexcept
    cdef void _unlink(self, uint32_t number) noexcept


cdef inline uint32_t* bucket_of(const NameTable* table, Cursor name, size_t length) noexcept nogil:
    return &table.buckets[hash_name(name, length, 0) & (table.capacity - 1)]


cdef inline uint32_t number_of(const NameTable* table, Cursor name, size_t length) noexcept nogil:
    """Return a name's number, or 0 if it is not wanted. The byte at `name` must be readable at any length."""
    cdef uint32_t number
    if not table.lengths[name[0] & 63] >> (length & 63) & 1:
        return 0
    number = bucket_of(table, name, length)[0]
    while number and (table.entries[number].length != length or memcmp(table.entries[number].name, name, length)):
        number = table.entries[number].next
    return number
