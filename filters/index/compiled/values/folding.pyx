# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Folds the letter case of a value. Python is asked once for each character, when it is first met."""

from libc.stdint cimport uint8_t

from ....scan.lexical cimport Cursor, past_unicode, put_character
from ..support.bits cimport is_ascii, lower_ascii
from ..support.memory cimport arena_alloc
from ..support.timer cimport spend
from .message cimport HAS_FOLDED, Value, text_of

from ....text import folding

cdef uint32_t[2][0x110000] FOLDS  # narrow and wide, by code point; 0 until it is met


cdef const Text* folded_text(LoadedMessage* message, uint32_t record, bint widely) except NULL nogil:
    cdef const Text* text = text_of(message, record)
    cdef Value* value = &message.values[record]
    if widely and not is_ascii(text.start, text.length):  # else the two ways agree
        return fold(message, text, True)
    if not value.known & HAS_FOLDED:
        value.folded = fold(message, text, False)
        value.known |= HAS_FOLDED
    return value.folded


cdef Text* fold(LoadedMessage* message, const Text* text, bint widely) except NULL nogil:
    # A character of two bytes may fold to one of three.
    cdef Text* folded = <Text*>arena_alloc(&message.texts, sizeof(Text) + text.length + text.length // 2)
    cdef uint8_t* out = <uint8_t*>(folded + 1)
    folded[0] = Text(out, text.length)
    if is_ascii(text.start, text.length):
        lower_ascii(text.start, text.length, out)
    else:
        folded.length = fold_characters(text.start, text.start + text.length, out, widely) - out
    spend(&message.timer, text.length // 16)
    return folded


cdef uint8_t* fold_characters(Cursor at, Cursor end, uint8_t* out, bint widely) except NULL nogil:
    cdef uint32_t code = 0
    cdef Cursor after
    while at < end:
        after = past_unicode(at, end, &code)
        if after == NULL:  # a character that XML forbids, and none of those is a letter
            out[0] = at[0]
            at, out = at + 1, out + 1
            continue
        if FOLDS[widely][code] == 0:
            with gil:
                FOLDS[widely][code] = ord((folding.fold_widely if widely else folding.fold)(chr(code)))
        at, out = after, put_character(out, FOLDS[widely][code])
    return out
