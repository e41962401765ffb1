# cython: boundscheck=False
"""Converts other encodings to UTF-8: single messages for the scanner, and the pieces of a stream.

The scanner reads such a copy in place of the message. What cannot be converted here is left to Python's codecs,
which also give the reason for the error.
"""

from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy, memset

from .lexical cimport BAD, WIDTH, count_byte, likely, past_name, put_bytes, put_character
from .prolog cimport starts_declaration
from .scanner cimport DOUBTFUL, UNFINISHED, WHOLE
from .templates cimport scan_next_in_run
from .windows cimport close_window

from .code_pages import code_page, declared_code_page

cdef extern from "vector.h" nogil:
    size_t ascii_before_tag(Cursor at, uint8_t second)
    size_t narrow_ascii(Cursor at, bint big_endian, uint8_t* out)

cdef enum:
    HEAD = 21  # the length of PLAIN_DECLARATION
    LEAST_WINDOW = 4096

cdef const char* PLAIN_DECLARATION = '<?xml version="1.0"?>'

cdef struct Copy:
    # A conversion in progress.
    Cursor at  # in the input
    uint8_t* start
    uint8_t* out
    bint stuck  # at bytes that the code page lacks


# Memory


cdef uint8_t* make_room(Converter* converter, size_t length) noexcept nogil:
    """Return room for the copy of so many characters, or NULL. It is used again unless `keep` follows."""
    cdef size_t size = HEAD + 3 * length + PADDING
    cdef uint8_t* block
    if converter.used + size > converter.size:
        size = max(sizeof(void*) + size, 2 * converter.size)
        block = <uint8_t*>malloc(size)
        if block == NULL:
            return NULL
        (<uint8_t**>block)[0] = converter.block
        converter.block, converter.size, converter.used = block, size, sizeof(void*)
    return converter.block + converter.used


cdef inline void keep(Converter* converter, Cursor text, Cursor end) noexcept nogil:
    converter.text, converter.length = text, end - text
    converter.used += end - text


cdef void reuse_copies(Converter* converter) noexcept nogil:
    """Let later copies overwrite the earlier ones."""
    converter.used = sizeof(void*)


cdef void free_copies(Converter* converter) noexcept nogil:
    cdef uint8_t* block
    while converter.block != NULL:
        block, converter.block = converter.block, (<uint8_t**>converter.block)[0]
        free(block)
    converter.size = converter.used = 0


# Choosing the code page


cdef int inherit_encoding(Converter* converter, str codec) except -1:
    """Say that the messages to come are the records of a document in this codec."""
    converter.inherited = codec != "utf-8"
    converter.page = address_of(code_page(codec)) if converter.inherited else NULL
    return 0


cdef bint choose_page(Converter* converter, Cursor start, Cursor end) noexcept nogil:
    """Take the page that a message declares. Return whether there is one."""
    cdef Cursor close
    if not has_same_encoding(converter, start, end):
        close = <Cursor>memchr(start, c'>', min(end - start, <Py_ssize_t>MAX_DECLARATION))
        if close == NULL or not starts_declaration(start, end):
            return False
        converter.declared, converter.page = close + 1 - start, NULL
        memcpy(converter.declaration, start, converter.declared)
        with gil:
            converter.page = address_of(declared_code_page(start[:converter.declared]))
    converter.expected = converter.page != NULL
    return converter.expected


cdef const uint16_t* address_of(const uint16_t[::1] page) noexcept:
    return NULL if page is None else &page[0]


# Converting by a code page


cdef bint copy_declared(Converter* converter, Cursor start, Cursor end) noexcept nogil:
    cdef Copy copy
    if not (choose_page(converter, start, end) and begin_copy(converter, &copy, start, end)):
        return False
    convert(&copy, converter.page, end, end, start, 2)
    if copy.at != end:
        return False
    keep(converter, copy.start, copy.out)
    return True


cdef Outcome scan_next_copy(
    Converter* converter, Template* template, Cursor start, Cursor end, int max_depth,
    const NameTable* names, Records* records, Cursor* after,
) noexcept nogil:
    """Scan a copy of the message at `start`.

    Only that scan tells where the message ends. So the copy runs up to where another seems to start as this one
    does, within a window. If that was too little, it is made again, much longer.
    """
    if not choose_page(converter, start, end):
        return DOUBTFUL
    cdef Cursor earliest = start + 1, stop, local, last
    cdef Cursor mark_end = past_name(start + 1, end, &local) if converter.inherited else start + 6
    cdef Py_ssize_t window = 4 * converter.length + LEAST_WINDOW, padding
    cdef Copy copy
    cdef Outcome outcome
    if mark_end == BAD or mark_end - start < 2:
        return DOUBTFUL
    while True:
        stop = start + min(window, end - start)
        if not begin_copy(converter, &copy, start, stop):
            return DOUBTFUL
        # Spaces change nothing where a tag was to follow.
        padding = PADDING if convert(&copy, converter.page, stop, earliest, start, mark_end - start) else 0
        close_window(&template.window, copy.start)  # the copy may lie where an earlier one did
        outcome = scan_next_in_run(template, copy.start, copy.out + padding, max_depth, names, records, &last)
        if outcome != UNFINISHED or copy.stuck or (stop == end and not padding):
            break
        earliest, window = copy.at + min(copy.at - start, end - copy.at), max(window, 8 * (copy.at - start))
    if outcome != WHOLE:
        return DOUBTFUL if copy.stuck else outcome
    after[0] = end_in_input(copy.at, count_byte(last, copy.out - last, c'>'))
    keep(converter, copy.start, last)
    return WHOLE


cdef inline Cursor end_in_input(Cursor at, size_t surplus) noexcept nogil:
    """Go back to the end of a message, given how many ">" were converted after its last one."""
    while at[-1] != c'>' or surplus:
        surplus -= at[-1] == c'>'
        at -= 1
    return at


cdef inline bint begin_copy(Converter* converter, Copy* copy, Cursor start, Cursor end) noexcept nogil:
    """Start a copy, with a declaration that names no encoding in place of the message's own."""
    cdef uint8_t* room = make_room(converter, end - start)
    copy[0] = Copy(start + converter.declared, room, room, False)
    if room != NULL and converter.declared:
        memcpy(room, PLAIN_DECLARATION, HEAD)
        copy.out += HEAD
    return room != NULL


cdef inline bint convert(
    Copy* copy, const uint16_t* page, Cursor end, Cursor earliest, Cursor mark, Py_ssize_t mark_length
) noexcept nogil:
    """Convert up to `end`, or up to the first mark from `earliest` on. Return whether it stopped at one."""
    cdef Cursor at = copy.at
    cdef uint8_t* out = copy.out
    cdef size_t run
    cdef bint marked = False
    while at < end:
        if likely(end - at > WIDTH):
            memcpy(out, at, WIDTH)
            run = ascii_before_tag(at, mark[1])
            if likely(run == WIDTH):
                at, out = at + WIDTH, out + WIDTH
                continue
            at, out = at + run, out + run
        if at[0] < 0x80:
            marked = at[0] == c'<' and at >= earliest and starts(at, end, <const char*>mark, mark_length)
            if marked:
                break
            out[0] = at[0]
            at, out = at + 1, out + 1
        while at < end and at[0] >= 0x80:
            if page[at[0]]:
                at, out = at + 1, put_character(out, page[at[0]])
            # The framer's slow path takes a second byte and "]>" for "]]>", and both paths must agree.
            elif end - at > 1 and page[at[0] << 8 | at[1]] and not starts(at + 1, end, "]]>", 3):
                at, out = at + 2, put_character(out, page[at[0] << 8 | at[1]])
            else:
                copy.stuck, end = end - at > 1, at
    memset(out, c' ', PADDING)
    copy.at, copy.out = at, out
    return marked


# Converting UTF-16


cdef bint copy_utf16(Converter* converter, Cursor at, Cursor end) noexcept nogil:
    """Copy a message that starts with a byte order mark of UTF-16."""
    cdef bint big_endian = starts(at, end, b"\xfe\xff", 2)
    if not (big_endian or starts(at, end, b"\xff\xfe", 2)) or (end - at) & 1:
        return False
    cdef uint8_t* start = make_room(converter, (end - at) >> 1)
    if start == NULL:
        return False
    cdef Copy copy = Copy(at + 2, start, start, False)
    convert_utf16(&copy, end, big_endian)
    if copy.at != end:
        return False
    keep(converter, start, copy.out)
    return True


def convert_valid_utf16(bytes data not None, bint big_endian):
    """Convert the start of the data to UTF-8, up to a fault. Return that, and the number of bytes used."""
    cdef Cursor start = data, end = start + len(data)
    cdef uint8_t* room = <uint8_t*>malloc(3 * (len(data) >> 1) + 1)
    if room == NULL:
        raise MemoryError
    cdef Copy copy = Copy(start, room, room, False)
    try:
        with nogil:
            convert_utf16(&copy, end, big_endian)
        return room[:copy.out - room], copy.at - start
    finally:
        free(room)


cdef void convert_utf16(Copy* copy, Cursor end, bint big_endian) noexcept nogil:
    """Convert up to `end`, or up to a character that is incomplete or invalid."""
    cdef Cursor at = copy.at
    cdef uint8_t* out = copy.out
    cdef uint32_t code
    cdef size_t run
    while end - at >= 2:
        if end - at >= WIDTH + 2:
            run = narrow_ascii(at, big_endian, out)
            if likely(2 * run == WIDTH):
                at, out = at + WIDTH, out + (WIDTH >> 1)
                continue
            at, out = at + 2 * run, out + run
        code = unit_at(at, big_endian)
        if 0xD800 <= code < 0xE000:
            if not (code < 0xDC00 and end - at >= 4 and 0xDC00 <= unit_at(at + 2, big_endian) < 0xE000):
                break
            at += 2
            code = 0x10000 + ((code & 0x3FF) << 10 | unit_at(at, big_endian) & 0x3FF)
        at, out = at + 2, put_character(out, code)
    copy.at, copy.out = at, out


cdef inline uint32_t unit_at(Cursor at, bint big_endian) noexcept nogil:
    return at[0] << 8 | at[1] if big_endian else at[1] << 8 | at[0]


# Renaming the encoding in a converted stream


def replace_declarations(bytes data not None, bytes old not None, bytes new not None):
    """Replace each copy of an XML declaration. Return None if the data has another declaration too."""
    cdef Cursor start = data, end = start + len(data), done = start, mark = start
    cdef bytearray replaced = bytearray(len(data) + (len(data) // len(old)) * max(len(new) - len(old), 0))
    cdef uint8_t* first = replaced
    cdef uint8_t* out = first
    while end - mark > 1:
        mark = <Cursor>memchr(mark + 1, c'?', end - mark - 1)  # which is far rarer than "<"
        if mark == NULL:
            break
        if not starts(mark - 1, end, "<?xml", 5):
            continue
        if not starts(mark - 1, end, old, len(old)):
            return None
        out = put_bytes(put_bytes(out, done, mark - 1), new, <Cursor>new + len(new))
        done = mark = mark - 1 + len(old)
    return first[:put_bytes(out, done, end) - first]
