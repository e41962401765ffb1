"""Makes names from the keys that are not names as they stand.

filters/naming.py has the rule. This repeats it for ASCII and the commonest scripts, and asks it about the rest.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memchr, memcpy

from ..lexical cimport BAD, is_letter, past_unicode, put_character
from .decoding cimport put_string
from .tokens cimport is_digit

from functools import lru_cache

from ...naming import MAX_LABEL, key_name, nested_names

cdef size_t MAX_CHARACTERS = MAX_LABEL


cdef size_t spell_key(Cursor key, Cursor end, bint escaped, uint8_t* out) noexcept nogil:
    cdef uint8_t[MAX_KEY] decoded
    cdef size_t length = 0
    if end - key <= MAX_KEY:
        length = spell_usual(decoded, put_string(decoded, key, end), out) if escaped else spell_usual(key, end, out)
    return length if length else spell_in_python(key, end, out)


cdef inline bint starts_plainly(uint8_t byte) noexcept nogil:
    return is_letter(byte) or byte == c'_'


cdef inline bint continues_plainly(uint8_t byte) noexcept nogil:
    return starts_plainly(byte) or is_digit(byte) or byte == c'-' or byte == c'.'


cdef inline bint is_stable_letter(uint32_t code) noexcept nogil:
    """Whether a name keeps this character whatever stands beside it: Latin, Greek, Cyrillic and so on."""
    if code < 0x3000:
        return (
            0xC0 <= code < 0x300 and code != 0xD7 and code != 0xF7 or 0x388 <= code <= 0x482
            or 0x5D0 <= code <= 0x5EA or 0x621 <= code <= 0x64A
        )
    return 0x3041 <= code <= 0x3096 or 0x30A1 <= code <= 0x30FF or 0x4E00 <= code <= 0x9FFF or 0xAC00 <= code <= 0xD7A3


cdef inline bint is_plain_name(Cursor at, Cursor end) noexcept nogil:
    if at == end or not starts_plainly(at[0]):
        return False
    while at < end and continues_plainly(at[0]):
        at += 1
    return at == end


cdef size_t spell_usual(Cursor at, Cursor end, uint8_t* first) noexcept nogil:
    """Return 0 for a key that is left to Python."""
    cdef uint8_t* out = first
    cdef uint32_t code = 0
    cdef size_t characters = 0
    cdef bint after_dot = False
    if end - at > 1 and at[0] == c'@':
        out, at = put_character(out, c'@'), at + 1
    if at == end or at[0] <= c' ' or end[-1] <= c' ':
        return 0
    cdef Cursor colon = <Cursor>memchr(at, c':', end - at)
    if colon != NULL and is_plain_name(at, colon) and is_plain_name(colon + 1, end):
        at = colon + 1
    if continues_plainly(at[0]) and not starts_plainly(at[0]):
        out = put_character(out, c'_')
    while at < end:
        characters += 1
        if characters > MAX_CHARACTERS:
            return 0
        if at[0] < 0x80:
            code, at = at[0] if continues_plainly(at[0]) else c'_', at + 1
        else:
            at = past_unicode(at, end, &code)
            if at == BAD or colon != NULL or not is_stable_letter(code):
                return 0
        if code != c'.':
            if after_dot:
                out = put_character(out, c'.')
                out = put_character(out, c'_') if code == c'-' or c'0' <= code <= c'9' else out
            out = put_character(out, code)
        after_dot = code == c'.'
    return out - first


cdef size_t spell_in_python(Cursor key, Cursor end, uint8_t* out) noexcept with gil:
    cdef bytearray decoded = bytearray(end - key)
    cdef uint8_t* text = decoded
    cdef bytes label = text[:put_string(text, key, end) - text]
    cdef bytes names = (remembered_names if len(label) <= MAX_KEY else names_of)(label)
    memcpy(out, <char*>names, len(names))
    return len(names)


def names_of(bytes key not None):
    name, is_attribute = key_name(key.decode())
    return ("@" * is_attribute + ".".join(nested_names(name))).encode()[:MAX_KEY]


remembered_names = lru_cache(1024)(names_of)
