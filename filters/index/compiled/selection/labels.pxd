# How the compiled tree spells the keys of keys.py.

from libc.stdint cimport uint32_t, uint64_t

cdef enum:  # Lookup, and one more: the branches of all paths and formulas that belong to one name
    EQUAL, NETWORK, PAIR, WORD, NEAR, PREFIX, WORD_FRAGMENT, FRAGMENT, FOLDED, PATTERN, PRESENT, RANGE, PATHS

cdef enum:  # as in keys.py
    VARIANTS = 64
    UNACCENTED = 32
    EACH_VALUE = 32
    PLACES = EACH_VALUE | 15
    LONG_WORD = 4
    LONG_WORD_LENGTH = 7
    IPV6 = 8
    LENGTHS_IN_A_RUN = 8

cdef enum:
    # A branch's label is its name's number * CODES + lookup * VARIANTS + variant. Below PATHS, it is the number of
    # its path or formula * VARIANTS + variant. A key with a number that does not fit is left out of its route.
    CODES = 16 * VARIANTS
    MAX_NAME = 1 << 22
    MAX_PATH = 1 << 26


cdef inline int lookup_of(uint32_t branch) noexcept nogil:
    return branch // VARIANTS % (CODES // VARIANTS)


cdef inline uint64_t pair(uint32_t upper, uint32_t label) noexcept nogil:
    return (<uint64_t>upper + 1) << 32 | label
