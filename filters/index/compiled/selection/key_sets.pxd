from libc.stdint cimport uint32_t

from ..values.message cimport LoadedMessage
from .tree cimport KeyTree

cdef struct KeySet:
    # The keys of one branch's name and lookup that hold for a message and that some route takes, each once.
    KeySet* next  # for the same name
    uint32_t branch
    uint32_t count
    uint32_t* labels
    uint32_t* slots  # a hash set of indices into `labels`, from 1
    uint32_t mask

# The message's keys for the branches with this label. They are gathered when the walk first needs them.
cdef const KeySet* keys_of(LoadedMessage* message, uint32_t branch, const KeyTree* index) except NULL nogil


cdef inline uint32_t* slot_for(const KeySet* keys, uint32_t label) noexcept nogil:
    cdef uint32_t slot = label & keys.mask
    while keys.slots[slot] and keys.labels[keys.slots[slot] - 1] != label:
        slot = (slot + 1) & keys.mask
    return &keys.slots[slot]


cdef inline bint has_key(const KeySet* keys, uint32_t label) noexcept nogil:
    return slot_for(keys, label)[0] != 0
