from libc.stdint cimport uint16_t, uint32_t, uint64_t

from .bits cimport fold

cdef uint64_t SEED  # chosen at random on start-up, so that no one can prepare keys that collide

cdef struct HashTable:
    # All zeros is an empty table. Neither a key nor a value is ever 0.
    uint64_t* keys
    uint32_t* values
    uint16_t* bloom  # a Bloom filter: for each slot, a bit for every key whose search starts there
    size_t mask
    size_t count

cdef int put(HashTable* table, uint64_t key, uint32_t value) except -1
cdef int make_room(HashTable* table, size_t extra) except -1
cdef void discard(HashTable* table, uint64_t key) noexcept
cdef void free_table(HashTable* table) noexcept


cdef inline uint64_t spread(uint64_t key) noexcept nogil:
    return fold(key, 0x9E3779B97F4A7C15ULL)


cdef inline uint32_t get(const HashTable* table, uint64_t key) noexcept nogil:
    """Returns the key's value, or 0. Most searches are for absent keys, and the filter ends those at one load."""
    cdef uint64_t code = spread(key)
    cdef size_t slot = (code >> 4) & table.mask
    if table.count == 0 or not (table.bloom[slot] >> (code & 15)) & 1:
        return 0
    while table.keys[slot]:
        if table.keys[slot] == key:
            return table.values[slot]
        slot = (slot + 1) & table.mask
    return 0
