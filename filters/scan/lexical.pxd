# XML's smallest parts: characters, names, references and sections.
#
# Each `past_` function takes the position of a part and gives the position after it: BAD if the part is
# malformed, and `end` if the input stops inside it. None reads at or beyond `end`.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

ctypedef const uint8_t* Cursor

cdef struct ByteSpan:
    Cursor start
    Cursor end

cdef extern from * nogil:  # hints for the compiler, which Cython defines
    bint likely(bint)
    bint unlikely(bint)

cdef extern from "vector.h" nogil:
    enum: WIDTH
    Cursor BAD "((const uint8_t *)NULL)"
    size_t plain_value(Cursor at, uint8_t quote)
    size_t plain_text(Cursor at)
    size_t verbatim(Cursor at)
    size_t plain_section(Cursor at, uint8_t closer)
    size_t plain_name(Cursor at)
    size_t plain_characters(Cursor at, size_t length, uint8_t stop)
    size_t equal_bytes(Cursor one, Cursor other)
    size_t count_byte(Cursor at, size_t length, uint8_t byte)


cdef inline bint starts(Cursor at, Cursor end, const char* text, Py_ssize_t length) noexcept nogil:
    return end - at >= length and memcmp(at, text, length) == 0


cdef inline bint equals(Cursor start, Cursor end, ByteSpan other) noexcept nogil:
    return end - start == other.end - other.start and memcmp(start, other.start, end - start) == 0


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == c' ' or byte == c'\n' or byte == c'\t' or byte == c'\r'


cdef inline Cursor past_space(Cursor at, Cursor end) noexcept nogil:
    while at < end and is_space(at[0]):
        at += 1
    return at


cdef inline bint is_character(uint32_t code) noexcept nogil:
    if code < 0x20:
        return is_space(code)
    return code < 0xD800 or 0xE000 <= code <= 0xFFFD or 0x10000 <= code <= 0x10FFFF


cdef inline Cursor past_character(Cursor at, Cursor end, uint32_t* code) noexcept nogil:
    """Skip one character that XML allows."""
    return past_utf8(at, end, code, True)


cdef inline Cursor past_unicode(Cursor at, Cursor end, uint32_t* code) noexcept nogil:
    """Skip any one character."""
    return past_utf8(at, end, code, False)


cdef inline Cursor past_utf8(Cursor at, Cursor end, uint32_t* code, bint for_xml) noexcept nogil:
    cdef uint32_t value = at[0], least = 0
    cdef Py_ssize_t length = 1, i
    if value >= 0x80:
        if value < 0xC2 or value > 0xF4:
            return BAD
        length = 2 if value < 0xE0 else 3 if value < 0xF0 else 4
        least = 0x80 if length == 2 else 0x800 if length == 3 else 0x10000
        if end - at < length:
            code[0] = 0
            return end
        value &= 0x7F >> length
        for i in range(1, length):
            if at[i] & 0xC0 != 0x80:
                return BAD
            value = value << 6 | at[i] & 0x3F
    code[0] = value
    cdef bint allowed = is_character(value) if for_xml else value < 0xD800 or 0xE000 <= value <= 0x10FFFF
    return at + length if value >= least and allowed else BAD


cdef inline uint8_t* put_bytes(uint8_t* out, Cursor start, Cursor end) noexcept nogil:
    return <uint8_t*>memcpy(out, start, end - start) + (end - start)


cdef inline uint8_t* put_character(uint8_t* out, uint32_t code) noexcept nogil:
    cdef int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000), i
    out[0] = code if more == 0 else (0xFF80 >> more) & 0xFF | code >> 6 * more
    for i in range(1, more + 1):
        out[i] = 0x80 | (code >> 6 * (more - i)) & 0x3F
    return out + more + 1


cdef inline Cursor past_characters(Cursor at, Cursor end, uint8_t stop) noexcept nogil:
    """Skip one character, or a run of those beyond ASCII. Never pass `stop` or markup."""
    cdef uint32_t code
    cdef size_t run = plain_characters(at, end - at, stop) if at[0] >= 0x80 else 0
    return at + run if run else past_character(at, end, &code)


cdef inline bint is_letter(uint32_t code) noexcept nogil:
    return <uint32_t>((code | 0x20) - c'a') < 26


cdef inline bint starts_name(uint32_t code) noexcept nogil:
    if code < 0x80:
        return is_letter(code) or code == c'_' or code == c':'
    if code < 0x2000:
        return (0xC0 <= code < 0x300 and code != 0xD7 and code != 0xF7) or (code >= 0x370 and code != 0x37E)
    return (
        0x200C <= code <= 0x200D or 0x2070 <= code <= 0x218F or 0x2C00 <= code <= 0x2FEF
        or 0x3001 <= code <= 0xD7FF or 0xF900 <= code <= 0xFDCF or 0xFDF0 <= code <= 0xEFFFF
    )


cdef inline bint continues_name(uint32_t code) noexcept nogil:
    return (
        starts_name(code) or c'0' <= code <= c'9' or code == c'-' or code == c'.'
        or code == 0xB7 or 0x300 <= code <= 0x36F or 0x203F <= code <= 0x2040
    )


cdef inline Cursor past_any_name(Cursor name, Cursor end, Cursor* local) noexcept nogil:
    cdef Cursor at = name, after
    cdef uint32_t code
    while at < end:
        after = past_character(at, end, &code)
        if after == BAD or (after == end and code == 0):
            return after
        if not (starts_name(code) if at == name else continues_name(code)):
            return BAD if at == name else at
        if code == c':':
            local[0] = after
        at = after
    return end


cdef inline Cursor past_long_name(Cursor name, Cursor end, Cursor* local) noexcept nogil:
    cdef Cursor at = name
    cdef size_t run
    local[0] = name
    if end - at > WIDTH and is_letter(at[0]):
        while end - at > WIDTH:
            run = plain_name(at)
            at += run
            if run == WIDTH:
                continue
            if at[0] == c'>' or at[0] == c' ' or at[0] == c'=' or at[0] == c'/':
                return at
            if at[0] != c':':
                break
            at += 1
            local[0] = at
    return past_any_name(name, end, local)


cdef inline Cursor past_name(Cursor name, Cursor end, Cursor* local) noexcept nogil:
    """Skip a name, and set `local` to where it goes on after its prefix."""
    cdef Cursor at, found
    if likely(end - name > 2 * WIDTH + 1 and is_letter(name[0])):
        local[0], at = name, name + plain_name(name)
        if at[0] == c':':
            local[0], at = at + 1, at + 1 + plain_name(at + 1)
        if likely(at[0] == c'>' or at[0] == c'=' or at[0] == c' '):
            return at
    at = past_long_name(name, end, &found)  # not `local` itself, which can then stay in a register
    local[0] = found
    return at


cdef inline Cursor past_number(Cursor at, Cursor end, uint32_t* code) noexcept nogil:
    """Skip what follows "&#"."""
    cdef uint32_t base = 10, value = 0, digit
    if at < end and at[0] == c'x':
        base = 16
        at += 1
    while at < end:
        if at[0] == c';':
            code[0] = value
            return at + 1 if is_character(value) else BAD
        digit = at[0] - c'0' if c'0' <= at[0] <= c'9' else (at[0] | 0x20) - c'a' + 10 if is_letter(at[0]) else 16
        value = value * base + digit
        if digit >= base or value > 0x10FFFF:
            return BAD
        at += 1
    return end


cdef inline Cursor past_reference(Cursor at, Cursor end, uint32_t* code) noexcept nogil:
    """Skip a character reference, or one of the five entities that need no declaration."""
    cdef Cursor name = at + 1
    if starts(name, end, "#", 1):
        return past_number(name + 1, end, code)
    if starts(name, end, "amp;", 4):
        code[0] = c'&'
        return name + 4
    if starts(name, end, "lt;", 3) or starts(name, end, "gt;", 3):
        code[0] = c'<' if name[0] == c'l' else c'>'
        return name + 3
    if starts(name, end, "quot;", 5) or starts(name, end, "apos;", 5):
        code[0] = c'"' if name[0] == c'q' else c"'"
        return name + 5
    while name < end and name - at < 5 and is_letter(name[0]):
        name += 1
    return end if name == end else BAD


cdef inline Cursor find_closer(Cursor at, Cursor end, const char* closer, Py_ssize_t length) noexcept nogil:
    """Find where `closer` starts, after any characters that XML allows."""
    while at != BAD and at < end:
        while end - at > WIDTH and plain_section(at, closer[0]) == WIDTH:
            at += WIDTH
        if end - at > WIDTH:
            at += plain_section(at, closer[0])
        if starts(at, end, closer, length):
            break
        at = past_characters(at, end, closer[0])
    return at


cdef inline uint64_t hash_name(Cursor name, size_t length, uint64_t seed) noexcept nogil:
    cdef uint64_t state = seed + length, word = 0
    cdef uint32_t head, tail
    cdef Cursor end = name + length
    if length >= 8:
        while end - name > 8:
            memcpy(&word, name, 8)
            state = (state ^ word) * 0x9E3779B97F4A7C15ULL
            state ^= state >> 29
            name += 8
        memcpy(&word, end - 8, 8)
    elif length >= 4:
        memcpy(&head, name, 4)
        memcpy(&tail, end - 4, 4)
        word = <uint64_t>head << 32 | tail
    elif length:
        word = name[0] << 16 | name[length >> 1] << 8 | name[length - 1]
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL
    return (state ^ state >> 32) * 0x9E3779B97F4A7C15ULL >> 32
