# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Tables of what characters.py has said about each character so far."""

from ....scan.lexical cimport WIDTH, past_character

from . import characters

cdef extern from "letters.h" nogil:
    size_t surely_stable(const uint8_t* at)

cdef enum:
    UNSEEN, STABLE, UNSTABLE

cdef uint8_t[0x110000] stability  # by code point


cdef int learn_role(uint32_t code) except -1 with gil:
    role, small = characters.role_of(chr(code)) or (UNUSUAL, code)
    ROLES[code] = (role + 1) << 24 | small
    return 0


cdef bint is_surely_normal(const uint8_t* at, const uint8_t* end) except -1 nogil:
    """Whether the text is known to be in NFC."""
    cdef uint32_t code = 0
    while at < end:
        while end - at > WIDTH and surely_stable(at) == WIDTH:
            at += WIDTH
        if end - at > WIDTH:
            at += surely_stable(at)
        if at[0] < 0xCC:  # below U+0300, or the rest of a character
            at += 1
        else:
            at = past_character(at, end, &code)
            if at == NULL:
                return False
            if stability[code] == UNSEEN:
                with gil:
                    stability[code] = STABLE if characters.is_stable(chr(code)) else UNSTABLE
            if stability[code] == UNSTABLE:
                return False
    return True
