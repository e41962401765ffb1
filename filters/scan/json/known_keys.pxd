# The keys that a run of messages has had, each with the one that came after it last time.
#
# The messages of a feed mostly have the same keys in the same order. So the scanner first compares what follows a
# value with the key that it expects. If that fits, the key is valid and its names are known, at one comparison.

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcmp, memcpy, memset

from ..lexical cimport WIDTH, Cursor, hash_name

cdef enum:
    KEY_ROOM = 2 * WIDTH
    MAX_KNOWN = 255
    MAX_KNOWN_NAMES = 4
    BUCKETS = 1024

cdef struct KnownKey:
    uint8_t[32] text  # from the "{" or the comma before the key to where its value starts
    KnownKey* next
    uint32_t[MAX_KNOWN_NAMES] numbers  # of its names; a dotted key has several
    uint8_t length  # of `text`
    uint8_t quote   # where the key starts in `text`
    uint8_t count   # of its names
    uint8_t is_attribute
    uint16_t depth

cdef struct KnownKeys:
    uint32_t messages  # so far; keys are kept from the second on, as a lone message would gain nothing
    uint32_t count
    uint8_t[BUCKETS] buckets  # indices into `keys`
    KnownKey[MAX_KNOWN + 1] keys  # the first fits nothing, and stands before a message's first key


cdef inline void forget_keys(KnownKeys* known) noexcept nogil:
    known.messages = 0


cdef inline KnownKey* before_message(KnownKeys* known) noexcept nogil:
    """Return the key whose `next` is expected first, or NULL if no keys are kept for this message."""
    if known == NULL:
        return NULL
    known.messages += 1
    if known.messages == 2:
        memset(known.buckets, 0, BUCKETS)
        memset(known.keys, 0, sizeof(KnownKey))
        known.keys[0].length, known.keys[0].next, known.count = KEY_ROOM + 1, known.keys, 1
    return known.keys if known.messages > 1 else NULL


cdef inline KnownKey* find_key(KnownKeys* known, Cursor text, size_t length, int depth) noexcept nogil:
    """Return the entry for a key's text, which has no names yet if it is new. NULL if there is no room."""
    cdef uint32_t bucket = hash_name(text, length, depth) % BUCKETS
    cdef KnownKey* key
    while known.buckets[bucket]:
        key = &known.keys[known.buckets[bucket]]
        if key.length == length and key.depth == depth and memcmp(key.text, text, length) == 0:
            return key
        bucket = (bucket + 1) % BUCKETS
    if known.count > MAX_KNOWN:
        return NULL
    key, known.buckets[bucket] = &known.keys[known.count], known.count
    known.count += 1
    memset(key, 0, sizeof(KnownKey))
    memcpy(key.text, text, length)
    key.length, key.depth, key.next = length, depth, known.keys
    return key
