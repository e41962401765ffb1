"""Decodes a recorded span to its text. The span has passed the scanner, so it is known to be well-formed."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from .json.decoding cimport put_string, put_values
from .lexical cimport WIDTH, find_closer, past_reference, put_character, starts, verbatim
from .records cimport ATTRIBUTE, JSON, STRING


cdef inline uint8_t* put_literally(uint8_t* out, Cursor at, Cursor end, bint attribute) noexcept nogil:
    """Copy text, with line feeds for its line ends. In an attribute, those and tabs become spaces."""
    cdef uint8_t byte
    while at < end:
        byte = at[0]
        if byte < c' ':
            at += starts(at, end, "\r\n", 2)
            byte = c' ' if attribute else c'\n' if byte == c'\r' else byte
        out[0] = byte
        out += 1
        at += 1
    return out


cdef inline Cursor past_tag(Cursor at) noexcept nogil:
    cdef uint8_t quote = 0
    while quote or at[0] != c'>':
        if at[0] == quote:
            quote = 0
        elif not quote and (at[0] == c'"' or at[0] == c"'"):
            quote = at[0]
        at += 1
    return at + 1


cdef size_t decode(Cursor message, const Record* record, uint8_t* out, bint separate) noexcept nogil:
    cdef Cursor at = message + record.start, end = message + record.end, stop
    cdef uint8_t* first = out
    cdef uint32_t code = 0
    cdef size_t run
    if record.flags & JSON:
        return (put_string(out, at, end) if record.flags & STRING else put_values(out, at, end, separate)) - out
    while at < end:
        if end - at > WIDTH:  # `out` is never further on than `at`, so it has as much room
            memcpy(out, at, WIDTH)
            run = verbatim(at)
            if run == WIDTH:
                at, out = at + WIDTH, out + WIDTH
                continue
            at, out = at + run, out + run
        if at[0] == c'&':
            at = past_reference(at, end, &code)
            out = put_character(out, code)
        elif at[0] != c'<':
            stop = at + 1 + starts(at, end, "\r\n", 2)
            out = put_literally(out, at, stop, record.flags & ATTRIBUTE)
            at = stop
        elif at[1] == c'?':
            at = find_closer(at + 2, end, "?>", 2) + 2
        elif starts(at, end, "<!--", 4):
            at = find_closer(at + 4, end, "-->", 3) + 3
        elif at[1] == c'!':
            stop = find_closer(at + 9, end, "]]>", 3)
            out = put_literally(out, at + 9, stop, False)
            at = stop + 3
        else:
            at = past_tag(at)
            if separate:
                out = put_character(out, c'\n')
                if at[-2] == c'/':
                    out = put_character(out, c'\n')
    return out - first
