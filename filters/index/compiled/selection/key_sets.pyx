# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Finds the keys that hold for a message, for each lookup that works by hashing. keys.py defines them."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ....scan.lexical cimport Cursor
from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED, HashTable, get
from ..support.memory cimport arena_alloc, append
from ..support.timer cimport PYTHON_BYTE_SECONDS, PYTHON_EFFORT, check_long_step, spend
from ..values.conversion cimport label_of_value
from ..values.folding cimport folded_text
from ..values.message cimport NONE, Text, first_named, next_named, note_unreadable, text_of
from ..values.networks cimport Network, Networks, networks_of, shortened
from ..values.quantity cimport TEXT
from ..values.stems cimport analysed_words
from ..values.words cimport Word, Words
from .labels cimport (
    CODES, EQUAL, FOLDED, FRAGMENT, IPV6, LENGTHS_IN_A_RUN, LONG_WORD, LONG_WORD_LENGTH, NEAR, NETWORK, PAIR, PATTERN,
    PREFIX, UNACCENTED, VARIANTS, WORD, lookup_of, pair,
)

from ...keys import NEAR_LENGTHS

cdef enum:
    COMPILING_EFFORT = 100_000  # of one step of preparing a set of patterns

cdef double WEIGHT_SECONDS = 1e-10  # for a byte and a unit of a set's weight, if RE2 must build a state for each byte
cdef int[3] KEPT = [0, NEAR_LENGTHS[1], NEAR_LENGTHS[2]]

cdef struct KeyFilter:
    # Keeps the labels that some route takes. It is passed by value, so that loops can hold it in registers.
    LoadedMessage* message
    uint32_t branch
    HashTable uses


cdef const KeySet* keys_of(LoadedMessage* message, uint32_t branch, const KeyTree* index) except NULL nogil:
    cdef uint32_t name = branch // CODES, record = first_named(message, name)
    cdef KeySet* keys = <KeySet*>message.names[name].keys
    cdef size_t base = message.stack.count
    cdef KeyFilter wanted = KeyFilter(message, branch, index.uses)
    while keys:
        if keys.branch == branch:
            return keys
        keys = keys.next
    if lookup_of(branch) == PATTERN:
        gather_patterns(wanted, index)
    else:
        while record != NONE:
            gather(wanted, record)
            spend(&message.timer, 1 + (message.records[record].end - message.records[record].start) // 8)
            record = next_named(message, name, record)
    keys = make_set(message, base)
    keys.branch, keys.next = branch, <KeySet*>message.names[name].keys
    message.names[name].keys = keys
    return keys


cdef inline int offer(const KeyFilter* wanted, uint32_t label) except -1 nogil:
    return append(&wanted.message.stack, label) if get(&wanted.uses, pair(wanted.branch, label)) else 0


cdef int gather(KeyFilter wanted, uint32_t record) except -1 nogil:
    """Pushes the labels of one value's keys."""
    cdef int lookup = lookup_of(wanted.branch)
    cdef uint32_t variant = wanted.branch % VARIANTS, label = 0
    cdef const Text* text
    if lookup == EQUAL:
        return offer(&wanted, label) if label_of_value(wanted.message, record, variant, &label) else 0
    if lookup == NETWORK:
        return gather_networks(wanted, record, variant)
    if lookup == FRAGMENT or lookup == FOLDED:
        text = text_of(wanted.message, record) if lookup == FRAGMENT else folded_text(wanted.message, record, True)
        return gather_fragments(wanted, text.start, text.length, variant)
    if lookup == WORD or lookup == PAIR:
        return gather_words(wanted, analysed_words(wanted.message, record, variant))
    return gather_in_words(wanted, analysed_words(wanted.message, record, variant // UNACCENTED), variant % UNACCENTED)


cdef inline int gather_fragments(KeyFilter wanted, Cursor text, size_t length, size_t width) except -1 nogil:
    """Slides a window over the text, which gives the labels that `hash_bytes` would."""
    cdef size_t at
    cdef uint64_t window = 0, seed = SEED
    if width > 8:
        for at in range(width, length + 1):
            offer(&wanted, hash_bytes(text + at - width, width, seed))
        return 0
    for at in range(length):
        window = window >> 8 | <uint64_t>text[at] << 8 * (width - 1)
        if at + 1 >= width:
            offer(&wanted, hash_pair(window, 0, seed))
    return 0


cdef int gather_networks(KeyFilter wanted, uint32_t record, int variant) except -1 nogil:
    """Offers each network that holds the value, and whose length is in the variant's run."""
    cdef const Networks* networks = networks_of(wanted.message, record)
    cdef int version = 6 if variant >= IPV6 else 4, form, length
    cdef int shortest = (variant - IPV6 if variant >= IPV6 else variant) * LENGTHS_IN_A_RUN
    cdef Network wider
    for form in range(networks.count):
        if networks.forms[form].version == version:
            for length in range(shortest, min(shortest + LENGTHS_IN_A_RUN, networks.forms[form].length + 1)):
                wider = shortened(&networks.forms[form], length)
                offer(&wanted, hash_bytes(<Cursor>&wider, sizeof(Network), SEED))
    return 0 if networks.count else note_unreadable(wanted.message, record, TEXT)


cdef int gather_words(KeyFilter wanted, const Words* words) except -1 nogil:
    cdef uint64_t seed = SEED
    cdef uint32_t at
    if lookup_of(wanted.branch) == WORD:
        for at in range(words.count):
            offer(&wanted, words.items[at].label)
    else:
        for at in range(1, words.count):
            offer(&wanted, hash_pair(words.items[at - 1].label, words.items[at].label, seed))
    return 0


cdef int gather_in_words(KeyFilter wanted, const Words* words, uint32_t size) except -1 nogil:
    """Offers the keys that are parts of words. `size` is their width, or describes a NEAR key."""
    cdef int lookup = lookup_of(wanted.branch)
    cdef uint32_t least = size if lookup != NEAR else LONG_WORD_LENGTH - size % LONG_WORD if size & LONG_WORD else 0
    cdef Word word
    for word in words.items[:words.count]:
        if word.length < least:
            continue
        if lookup == PREFIX:
            offer(&wanted, hash_bytes(word.start, size, SEED))
        elif lookup == NEAR:
            gather_near(&wanted, word, size % LONG_WORD)
        else:
            gather_fragments(wanted, word.start, word.length, size)
    return 0


cdef int gather_near(const KeyFilter* wanted, Word word, int distance) except -1 nogil:
    """Offers what `near_payloads` gives."""
    cdef uint8_t[32] last_bytes
    cdef int count = 0, kept = KEPT[distance]
    cdef uint32_t at = 0
    while at < word.length and count < kept + distance:
        last_bytes[count] = word.start[at]
        at += 1
        count += at == word.length or word.start[at] & 0xC0 != 0x80
    offer_deletions(wanted, last_bytes, count, kept, 0, distance)
    return spend(&wanted.message.timer, count * distance * distance)


cdef int offer_deletions(const KeyFilter* wanted, Cursor text, int length, int kept, int start, int deletions) except -1 nogil:
    """Offers the first `kept` bytes of the text, and of what deleting bytes from `start` on leaves of it."""
    cdef uint8_t[32] shorter
    cdef int at
    offer(wanted, hash_bytes(text, min(length, kept), SEED))
    if deletions:
        memcpy(shorter, text, 16)
        for at in range(min(length, kept) - 1, start - 1, -1):
            memcpy(shorter + at, text + at + 1, 16)
            offer_deletions(wanted, shorter, length - 1, kept, at, deletions - 1)
    return 0


cdef int gather_patterns(KeyFilter wanted, const KeyTree* index) except -1 with gil:
    """Runs the name's regular expressions on each of its values. RE2 releases the GIL while it searches."""
    cdef LoadedMessage* message = wanted.message
    cdef uint32_t name = wanted.branch // CODES, record = first_named(message, name)
    cdef const Text* text
    cdef set found = set()
    cdef bytes pattern
    patterns = (<dict>index.patterns)[name]
    message.used_python = True
    while not patterns.prepare(message.timer.deadline != NULL):
        spend(&message.timer, COMPILING_EFFORT)
    cdef double weight = patterns.weight, byte_seconds = PYTHON_BYTE_SECONDS + weight * WEIGHT_SECONDS
    while record != NONE:
        text = text_of(message, record)
        check_long_step(&message.timer, text.length * byte_seconds)
        found.update(patterns.search(text.start[:text.length]))
        spend(&message.timer, PYTHON_EFFORT + text.length + <size_t>weight // 100)
        record = next_named(message, name, record)
    for pattern in found:
        offer(&wanted, hash_bytes(pattern, len(pattern), SEED))
    return 0


cdef KeySet* make_set(LoadedMessage* message, size_t base) except NULL nogil:
    """Pops the labels above `base` into a set."""
    cdef size_t count = message.stack.count - base, size = 2
    cdef uint32_t label
    cdef uint32_t* slot
    while size < 2 * count:
        size *= 2
    cdef KeySet* keys = <KeySet*>arena_alloc(&message.arena, sizeof(KeySet) + (count + size) * sizeof(uint32_t))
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
