from libc.stdint cimport uint32_t

from ....scan.lexical cimport Cursor
from .message cimport LoadedMessage

cdef struct Word:
    Cursor start
    uint32_t length
    uint32_t label  # its hash

cdef struct Words:
    Word* items
    uint32_t count
    # Chains of positions, from 1, by the low bits of the label. `chain_words` makes them.
    uint32_t* heads
    uint32_t* next
    uint32_t mask
    uint32_t analysis  # the number of the one that these words have been through, or 0
    Words* other  # the same value's words under another analysis

# The result is valid while one other value is read.
cdef Words* words_of(LoadedMessage* message, uint32_t record) except NULL nogil
cdef int chain_words(LoadedMessage* message, Words* words) except -1 nogil
