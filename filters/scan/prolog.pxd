# What stands around and between elements: the declaration, the DOCTYPE, comments and processing instructions.
# The `past_` functions return what those of lexical.pxd do.

from libc.stdint cimport uint8_t
from libc.string cimport memchr

from .lexical cimport BAD, Cursor, find_closer, is_letter, is_space, past_name, past_space, starts


cdef inline bint spells(Cursor at, Cursor end, const char* word) noexcept nogil:
    """Whether the span is this lower-case word, in any case."""
    while at < end and word[0] and (at[0] | 0x20 if is_letter(at[0]) else at[0]) == word[0]:
        at += 1
        word += 1
    return at == end and not word[0]


cdef inline Cursor past_comment(Cursor at, Cursor end) noexcept nogil:
    at = find_closer(at + 4, end, "--", 2)
    if at == BAD:
        return BAD
    return end if end - at < 3 else at + 3 if at[2] == c'>' else BAD


cdef inline bint starts_declaration(Cursor at, Cursor end) noexcept nogil:
    return starts(at, end, "<?xml", 5) and end - at > 5 and is_space(at[5])


cdef inline Cursor past_instruction(Cursor at, Cursor end) noexcept nogil:
    """Skip a processing instruction. One that holds a declaration is BAD: in a stream, it may be cut off."""
    cdef Cursor target = at + 2, local
    at = past_name(target, end, &local)
    if at == BAD or end - at < 2:
        return BAD if at == BAD else end
    if spells(target, at, "xml") or not (is_space(at[0]) or starts(at, end, "?>", 2)):
        return BAD
    while True:
        at = find_closer(at, end, "?", 1)
        if at == BAD or at == end:
            return at
        if starts_declaration(at - 1, end):
            return BAD
        at += 1
        if starts(at, end, ">", 1):
            return at + 1


cdef inline Cursor past_misc(Cursor at, Cursor end) noexcept nogil:
    """Skip any white space, comments and processing instructions."""
    while at != BAD:
        at = past_space(at, end)
        if starts(at, end, "<!--", 4):
            at = past_comment(at, end)
        elif starts(at, end, "<?", 2):
            at = past_instruction(at, end)
        else:
            break
    return at


cdef inline Cursor past_doctype(Cursor at, Cursor end) noexcept nogil:
    """Skip a DOCTYPE that is all ASCII, and has no internal subset."""
    cdef uint8_t quote = 0
    at += 9
    if at < end and not is_space(at[0]):
        return BAD
    while at < end:
        if at[0] == c'<' or not (c' ' <= at[0] < 0x80 or is_space(at[0])):
            return BAD
        if quote:
            quote = 0 if at[0] == quote else quote
        elif at[0] == c'"' or at[0] == c"'":
            quote = at[0]
        elif at[0] == c'[' or at[0] == c']':
            return BAD
        elif at[0] == c'>':
            return at + 1
        at += 1
    return end


cdef inline Cursor past_setting(
    Cursor at, Cursor end, const char* name, Py_ssize_t length, Cursor* value
) noexcept nogil:
    """Skip ` name="value"` in a declaration. The value ends one byte before the result."""
    cdef Cursor word = past_space(at, end)
    if word == at or not starts(word, end, name, length):
        return BAD
    at = past_space(word + length, end)
    if not starts(at, end, "=", 1):
        return BAD
    at = past_space(at + 1, end)
    if not (starts(at, end, '"', 1) or starts(at, end, "'", 1)):
        return BAD
    value[0] = at + 1
    at = <Cursor>memchr(at + 1, at[0], end - at - 1)
    return BAD if at == BAD else at + 1


cdef inline Cursor past_declaration(Cursor at, Cursor end, bint* ascii_only) noexcept nogil:
    """Skip one of the usual declarations. A common 8-bit encoding will do if the message keeps to ASCII."""
    cdef Cursor value, after, close = <Cursor>memchr(at, c'>', min(end - at, 128))
    if close == NULL:
        return end if end - at < 128 and memchr(at + 1, c'<', end - at - 1) == NULL else BAD
    at = past_setting(at + 5, close, "version", 7, &value)
    if at == BAD or not (spells(value, at - 1, "1.0") or spells(value, at - 1, "1.1")):
        return BAD
    after = past_setting(at, close, "encoding", 8, &value)
    if after != BAD:
        at = after
        after -= 1
        if not (spells(value, after, "utf-8") or spells(value, after, "utf8") or spells(value, after, "utf-16")):
            ascii_only[0] = True
            if not (
                spells(value, after, "iso-8859-1") or spells(value, after, "windows-1252")
                or spells(value, after, "us-ascii") or spells(value, after, "ascii")
            ):
                return BAD
    after = past_setting(at, close, "standalone", 10, &value)
    if after != BAD:
        at = after
        if not (starts(value, at, "yes", 3) and at - value == 4 or starts(value, at, "no", 2) and at - value == 3):
            return BAD
    at = past_space(at, close)
    return close + 1 if at + 1 == close and at[0] == c'?' else BAD


cdef inline bint is_ascii(Cursor at, Cursor end) noexcept nogil:
    cdef uint8_t seen = 0
    cdef Py_ssize_t i
    for i in range(end - at):
        seen |= at[i]
    return seen < 0x80
