from libc.stdint cimport uint32_t

from ..support.hash_table cimport Table
from ..values.message cimport Message

cdef struct KeySet:
    # The keys of one fan's name and lookup that hold for a message and that some route takes, each once.
    KeySet* next  # for the same name
    uint32_t fan
    uint32_t count
    uint32_t* labels
    uint32_t* slots  # a hash set of places in `labels`, from 1
    uint32_t mask

cdef const KeySet* keys_of(Message* message, uint32_t fan, const Table* uses) except NULL nogil


cdef inline uint32_t* slot_for(const KeySet* keys, uint32_t label) noexcept nogil:
    cdef uint32_t slot = label & keys.mask
    while keys.slots[slot] and keys.labels[keys.slots[slot] - 1] != label:
        slot = (slot + 1) & keys.mask
    return &keys.slots[slot]


cdef inline bint has_key(const KeySet* keys, uint32_t label) noexcept nogil:
    return slot_for(keys, label)[0] != 0
