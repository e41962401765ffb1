"""Decodes a recorded span of JSON to its text."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from ..lexical cimport WIDTH, is_space, put_character, starts
from .tokens cimport find_closing_quote, hex_digit, past_blank, unescaped


cdef inline uint32_t code_unit(Cursor escape) noexcept nogil:
    return hex_digit(escape[2]) << 12 | hex_digit(escape[3]) << 8 | hex_digit(escape[4]) << 4 | hex_digit(escape[5])


cdef inline uint8_t escaped_byte(uint8_t letter) noexcept nogil:
    if letter == c'n' or letter == c'r' or letter == c't':
        return c'\n' if letter == c'n' else c'\r' if letter == c'r' else c'\t'
    return c'\b' if letter == c'b' else c'\f' if letter == c'f' else letter


cdef uint8_t* put_string(uint8_t* out, Cursor at, Cursor end) noexcept nogil:
    cdef uint32_t code
    cdef size_t run
    while at < end:
        if end - at > WIDTH:  # `out` is never further on than `at`, so it has as much room
            memcpy(out, at, WIDTH)
            run = unescaped(at)
            at, out = at + run, out + run
            if run == WIDTH:
                continue
        if at[0] != c'\\':
            out[0] = at[0]
            at, out = at + 1, out + 1
        elif at[1] != c'u':
            out[0] = escaped_byte(at[1])
            at, out = at + 2, out + 1
        else:
            code, at = code_unit(at), at + 6
            if code >> 10 == 0xD800 >> 10 and starts(at, end, "\\u", 2) and code_unit(at) >> 10 == 0xDC00 >> 10:
                code, at = 0x10000 + ((code & 0x3FF) << 10 | code_unit(at) & 0x3FF), at + 6
            out = put_character(out, 0xFFFD if 0xD800 <= code <= 0xDFFF else code)
    return out


cdef uint8_t* put_values(uint8_t* out, Cursor at, Cursor end, bint separate) noexcept nogil:
    cdef Cursor closing, after
    cdef bint escaped
    while at < end:
        if at[0] == c'"':
            closing = find_closing_quote(at + 1, end, &escaped)
            after = past_blank(closing + 1, end)
            if not starts(after, end, ":", 1):
                out = put_string(out, at + 1, closing)
            at = after
        elif at[0] == c'n':  # no other value outside a string has this letter
            at += 4
        else:
            if at[0] == c',' and separate:
                out = put_character(out, c'\n')
            elif not (at[0] in b"{}[]:," or is_space(at[0])):
                out = put_character(out, at[0])
            at += 1
    return out
