# cython: boundscheck=False, wraparound=False, cdivision=True
"""A hash table from keys to items, with linear probing. It is at most three quarters full."""

from libc.stdlib cimport calloc, free

from seshat.filters.index.compiled.support.bits cimport hash_bytes
from seshat.filters.index.compiled.support.hash_table cimport SEED


cdef uint32_t hash_key(const uint8_t* key, size_t length) noexcept:
    return hash_bytes(key, length, SEED)


cdef int make_room(KeyMap* map, size_t extra) except -1:
    """Grows the map so that it can take so many new keys."""
    if map.slots and 4 * (map.count + extra) <= 3 * map.mask:
        return 0
    cdef size_t old, at, size = 16
    while 4 * (map.count + extra) > 3 * (size - 1):
        size *= 2
    cdef Slot* slots = <Slot*>calloc(size, sizeof(Slot))
    if slots == NULL:
        raise MemoryError
    prefer_huge_pages(slots, size * sizeof(Slot))
    for old in range(map.mask + 1 if map.count else 0):
        if map.slots[old].item:
            at = map.slots[old].hash & (size - 1)
            while slots[at].item:
                at = (at + 1) & (size - 1)
            slots[at] = map.slots[old]
    free(map.slots)
    map.slots, map.mask = slots, size - 1
    return 0


cdef void vacate(KeyMap* map, Slot* slot) noexcept:
    """Frees a slot, and moves back the items whose search passes it."""
    cdef size_t gap = slot - map.slots, at = (gap + 1) & map.mask
    while map.slots[at].item:
        if (at - map.slots[at].hash) & map.mask >= (at - gap) & map.mask:
            map.slots[gap] = map.slots[at]
            gap = at
        at = (at + 1) & map.mask
    map.slots[gap].item = NULL
    map.count -= 1
