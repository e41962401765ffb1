# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""A hash table of integers with linear probing, at most half full. Removal leaves nothing behind."""

import os

from libc.stdlib cimport calloc, free

SEED = int.from_bytes(os.urandom(8))


cdef inline size_t home(const HashTable* table, uint64_t key) noexcept:
    return (spread(key) >> 4) & table.mask


cdef size_t find(const HashTable* table, uint64_t key) noexcept:
    """Returns the key's slot, or the free one where it belongs."""
    cdef size_t slot = home(table, key)
    while table.keys[slot] and table.keys[slot] != key:
        slot = (slot + 1) & table.mask
    return slot


cdef int make_room(HashTable* table, size_t extra) except -1:
    """Grows the table so that putting `extra` new keys cannot fail."""
    if 2 * (table.count + extra) <= table.mask:
        return 0
    cdef size_t slot, size = 16
    while size <= 2 * (table.count + extra):
        size *= 2
    cdef HashTable larger = HashTable(
        <uint64_t*>calloc(size, 8), <uint32_t*>calloc(size, 4), <uint16_t*>calloc(size, 2), size - 1, 0
    )
    if not (larger.keys and larger.values and larger.bloom):
        free_table(&larger)
        raise MemoryError
    for slot in range(table.mask + 1 if table.count else 0):
        if table.keys[slot]:
            put(&larger, table.keys[slot], table.values[slot])
    free_table(table)
    table[0] = larger
    return 0


cdef int put(HashTable* table, uint64_t key, uint32_t value) except -1:
    if not get(table, key):
        make_room(table, 1)
        table.count += 1
        table.bloom[home(table, key)] |= 1 << (spread(key) & 15)
    cdef size_t slot = find(table, key)
    table.keys[slot], table.values[slot] = key, value
    return 0


cdef void discard(HashTable* table, uint64_t key) noexcept:
    if not get(table, key):
        return
    table.count -= 1
    if table.count == 0:
        free_table(table)
        return
    close_gap(table, find(table, key))
    rebuild_bloom(table, home(table, key))


cdef void close_gap(HashTable* table, size_t gap) noexcept:
    """Moves back the keys whose search passes the emptied slot."""
    cdef size_t slot = (gap + 1) & table.mask
    while table.keys[slot]:
        if (slot - home(table, table.keys[slot])) & table.mask >= (slot - gap) & table.mask:
            table.keys[gap], table.values[gap] = table.keys[slot], table.values[slot]
            gap = slot
        slot = (slot + 1) & table.mask
    table.keys[gap] = 0


cdef void rebuild_bloom(HashTable* table, size_t start) noexcept:
    cdef size_t slot = start
    table.bloom[start] = 0
    while table.keys[slot]:
        if home(table, table.keys[slot]) == start:
            table.bloom[start] |= 1 << (spread(table.keys[slot]) & 15)
        slot = (slot + 1) & table.mask


cdef void free_table(HashTable* table) noexcept:
    free(table.keys)
    free(table.values)
    free(table.bloom)
    table[0] = HashTable(NULL, NULL, NULL, 0, 0)
