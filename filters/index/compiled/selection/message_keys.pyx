# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The keys that hold for a message, gathered once for each name and lookup that the walk comes to."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED, get
from ..support.memory cimport allot, append
from ..values.conversion cimport label_of_value
from ..values.message cimport NONE, Text, first_named, next_named, text_of
from ..values.words cimport Word, Words, words_of
from .tree cimport CODES, EQUAL, FRAGMENT, PREFIX, VARIANTS, pair


cdef const KeySet* keys_of(Message* message, uint32_t fan, const Table* uses) except NULL nogil:
    cdef uint32_t name = fan // CODES, record = first_named(message, name)
    cdef KeySet* keys = <KeySet*>message.names[name].keys
    cdef size_t base = message.stack.count
    while keys:
        if keys.fan == fan:
            return keys
        keys = keys.next
    while record != NONE:
        gather(message, record, fan, uses)
        record = next_named(message, name, record)
    keys = make_set(message, base)
    keys.fan, keys.next = fan, <KeySet*>message.names[name].keys
    message.names[name].keys = keys
    return keys


cdef inline int offer(Message* message, uint32_t fan, const Table* uses, uint32_t label) except -1 nogil:
    return append(&message.stack, label) if get(uses, pair(fan, label)) else 0


cdef int gather(Message* message, uint32_t record, uint32_t fan, const Table* shared_uses) except -1 nogil:
    """Pushes the labels of one value's keys."""
    cdef int lookup = fan % CODES // VARIANTS
    cdef uint32_t variant = fan % VARIANTS, label = 0
    cdef Table uses = shared_uses[0]  # a copy, which the loops below can keep in registers
    cdef const Words* words
    cdef Word word
    if lookup == EQUAL:
        return offer(message, fan, &uses, label) if label_of_value(message, record, variant, &label) else 0
    if lookup == FRAGMENT:
        return gather_fragments(message, text_of(message, record)[0], fan, uses)
    words = words_of(message, record)
    for word in words.items[:words.count]:
        if lookup != PREFIX:
            offer(message, fan, &uses, word.label)
        elif word.length >= variant:
            offer(message, fan, &uses, hash_bytes(word.start, variant, SEED))
    return 0


cdef int gather_fragments(Message* message, Text text, uint32_t fan, Table uses) except -1 nogil:
    """Slides a window over the text, which gives the labels that `hash_bytes` would."""
    cdef size_t width = fan % VARIANTS, at
    cdef uint64_t window = 0, seed = SEED
    for at in range(text.length):
        window = window >> 8 | <uint64_t>text.start[at] << 8 * (width - 1)
        if at + 1 >= width:
            offer(message, fan, &uses, hash_pair(window, 0, seed))
    return 0


cdef KeySet* make_set(Message* message, size_t base) except NULL nogil:
    """Pops the labels above `base`."""
    cdef size_t count = message.stack.count - base, size = 2
    cdef uint32_t label
    cdef uint32_t* slot
    while size < 2 * count:
        size *= 2
    cdef KeySet* keys = <KeySet*>allot(&message.arena, sizeof(KeySet) + (count + size) * sizeof(uint32_t))
    keys.count, keys.mask = 0, size - 1
    keys.labels = <uint32_t*>(keys + 1)
    keys.slots = <uint32_t*>memset(keys.labels + count, 0, size * sizeof(uint32_t))
    for label in message.stack.items[base:base + count]:
        slot = slot_for(keys, label)
        if slot[0] == 0:
            keys.labels[keys.count] = label
            keys.count += 1
            slot[0] = keys.count
    message.stack.count = base
    return keys
