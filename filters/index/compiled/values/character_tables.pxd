from libc.stdint cimport uint8_t, uint32_t

cdef enum Role:  # a character's part in words; characters.py has an example of each
    GAP
    MARK  # belongs to the character before it
    IN_LETTERS, IN_DIGITS, IN_EITHER  # joins two letters, two digits, or either
    ALONE  # a word by itself
    KATAKANA, JOINER, LETTER, DIGIT
    UNUSUAL  # only Python knows

cdef struct Character:
    Role role
    uint32_t small  # its lower case, which is as long in UTF-8

cdef uint32_t[0x20000] ROLES  # by code point: 0 until it is met, then (role + 1) << 24 | small

cdef int learn_role(uint32_t code) except -1 nogil
cdef bint is_surely_normal(const uint8_t* at, const uint8_t* end) except -1 nogil


cdef inline int look_up(uint32_t code, Character* character) except -1 nogil:
    if code >= 0x20000:
        character[0] = Character(UNUSUAL, code)
        return 0
    if ROLES[code] == 0:
        learn_role(code)
    character[0] = Character(<Role>((ROLES[code] >> 24) - 1), ROLES[code] & 0xFFFFFF)
    return 0
