# JSON's smallest parts: white space, strings, numbers and words.
#
# Each `past_` function takes the position of a part and gives the position after it: BAD if the part is
# malformed, and `end` if the input stops inside it. None reads at or beyond `end`.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp

from ..lexical cimport BAD, WIDTH, Cursor, is_letter, is_space, likely, past_unicode, starts

cdef extern from "json_vector.h" nogil:
    enum: SCALAR_ROOM
    Cursor past_plain_scalar(Cursor at, Cursor end)
    size_t equal_prefix(Cursor one, Cursor other)
    size_t plain_string(Cursor at)
    size_t unescaped(Cursor at)
    size_t plain_key(Cursor at)
    size_t leading_digits(Cursor at)
    size_t leading_spaces(Cursor at)
    size_t plain_string_characters(Cursor at, size_t length)


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c'0') < 10


cdef inline Cursor past_blank(Cursor at, Cursor end) noexcept nogil:
    while at < end and at[0] <= c' ' and is_space(at[0]):
        at += 1
        if end - at >= WIDTH and at[0] == c' ':  # indentation
            at += leading_spaces(at)
    return at


cdef inline Cursor first_token(Cursor message, Cursor end) noexcept nogil:
    """Skip the byte order mark and the white space that may stand before a message."""
    return past_blank(message + (3 if starts(message, end, b"\xef\xbb\xbf", 3) else 0), end)


cdef inline bint is_json(Cursor message, size_t length) noexcept nogil:
    if likely(length and (message[0] == c'<' or message[0] == c'{')):
        return message[0] == c'{'
    cdef Cursor first = first_token(message, message + length)
    return first < message + length and first[0] == c'{'


cdef inline uint32_t hex_digit(uint8_t byte) noexcept nogil:
    """Return the digit's value, or 16 or more if it is none."""
    return byte - c'0' if is_digit(byte) else (byte | 0x20) - c'a' + 10 if is_letter(byte) else 16


cdef inline Cursor past_escape(Cursor at, Cursor end) noexcept nogil:
    cdef Py_ssize_t i
    if end - at < 2:
        return end
    if at[1] != c'u':
        return at + 2 if at[1] in b'"\\/bfnrt' else BAD
    for i in range(2, 6):
        if at + i == end:
            return end
        if hex_digit(at[i]) > 15:
            return BAD
    return at + 6


cdef inline Cursor past_non_ascii(Cursor at, Cursor end) noexcept nogil:
    """Skip one character beyond ASCII, or a run that starts with one."""
    cdef uint32_t code = 0
    cdef size_t run = plain_string_characters(at, end - at)
    if run:
        return at + run
    cdef Cursor after = past_unicode(at, end, &code)
    return BAD if after == end and end[-1] < 0x80 else after  # the input stops, but not inside the character


cdef inline Cursor find_closing_quote(Cursor at, Cursor end, bint* escaped) noexcept nogil:
    """Find the quote that ends a string, from a position inside it."""
    cdef size_t run
    while True:
        while likely(end - at > 2 * WIDTH):
            run = plain_string(at)
            at += run
            if run < 2 * WIDTH:
                break
        if at == end or likely(at[0] == c'"'):
            return at
        if at[0] == c'\\':
            at, escaped[0] = past_escape(at, end), True
        else:
            at = past_non_ascii(at, end) if at[0] >= 0x80 else at + 1 if at[0] >= c' ' else BAD
        if at == BAD:
            return BAD


cdef inline Cursor past_digits(Cursor first, Cursor end) noexcept nogil:
    """Skip one digit or more."""
    cdef Cursor at = first + leading_digits(first) if likely(end - first > WIDTH) else first
    while at < end and is_digit(at[0]):
        at += 1
    return at if at > first or at == end else BAD


cdef inline Cursor past_decimal(Cursor at, Cursor end) noexcept nogil:
    if at[0] == c'-':
        at += 1
    cdef Cursor first = at
    at = past_digits(first, end)
    if at == BAD or (at - first > 1 and first[0] == c'0'):
        return BAD
    if at < end and at[0] == c'.':
        at = past_digits(at + 1, end)
    if at != BAD and at < end and at[0] | 0x20 == c'e':
        at = past_digits(at + 1 + (end - at > 1 and at[1] in b"+-"), end)
    return at


cdef inline Cursor past_word(Cursor at, Cursor end, const char* word, Py_ssize_t length) noexcept nogil:
    if likely(end - at >= length):
        return at + length if memcmp(at, word, length) == 0 else BAD
    return end if memcmp(at, word, end - at) == 0 else BAD


cdef inline Cursor past_scalar(Cursor at, Cursor end, bint* escaped) noexcept nogil:
    """Skip a string, a number, true, false or null. Set `escaped` if it is a string with an escape."""
    if at[0] == c'"':
        at = find_closing_quote(at + 1, end, escaped)
        return at if at == BAD or at == end else at + 1
    if at[0] <= c'9':
        return past_decimal(at, end)
    if at[0] == c'f':
        return past_word(at, end, "false", 5)
    return past_word(at, end, "true", 4) if at[0] == c't' else past_word(at, end, "null", 4)
