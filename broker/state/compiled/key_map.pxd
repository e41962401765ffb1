from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp

cdef extern from "memory_hints.h" nogil:
    void prefetch_bytes(const void* start, size_t length)
    void prefer_huge_pages(void* start, size_t length)

cdef struct Keyed:
    # How every item of a map begins.
    const uint8_t* key
    uint32_t key_length

cdef struct Slot:
    Keyed* item  # NULL if the slot is free
    uint32_t hash

cdef struct KeyMap:
    # All zeros is an empty map, which needs `make_room` before anything else. It does not own its items.
    Slot* slots
    size_t mask
    size_t count

cdef uint32_t hash_key(const uint8_t* key, size_t length) noexcept
cdef int make_room(KeyMap* map, size_t extra) except -1
cdef void vacate(KeyMap* map, Slot* slot) noexcept


cdef inline Slot* slot_for(const KeyMap* map, uint32_t hash, const uint8_t* key, size_t length) noexcept:
    """Returns the key's slot, or the free one where it belongs."""
    cdef size_t at = hash & map.mask
    cdef Slot* slot = &map.slots[at]
    while slot.item and not (
        slot.hash == hash and slot.item.key_length == length and memcmp(slot.item.key, key, length) == 0
    ):
        at = (at + 1) & map.mask
        slot = &map.slots[at]
    return slot


cdef inline void occupy(KeyMap* map, Slot* slot, uint32_t hash, Keyed* item) noexcept:
    map.count += slot.item == NULL
    slot.item, slot.hash = item, hash


cdef inline void prefetch_items(const KeyMap* map, const uint32_t* hashes, size_t count) noexcept:
    """Starts loading the items of some keys. Their slots are loaded together first, which takes as long as one."""
    cdef size_t index, at
    for index in range(count):
        prefetch_bytes(&map.slots[hashes[index] & map.mask], 1)
    for index in range(count):
        at = hashes[index] & map.mask
        while map.slots[at].item and map.slots[at].hash != hashes[index]:
            at = (at + 1) & map.mask
        if map.slots[at].item:
            prefetch_bytes(map.slots[at].item, 65)
