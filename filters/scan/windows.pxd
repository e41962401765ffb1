# A window of the input, with bitmaps that show where its values end.
#
# Each value's position depends on the end of the one before. Searching for that end with vector instructions would
# make the processor wait for each result in turn. Looking it up in a bitmap that was made in advance is quicker.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from .lexical cimport Cursor, likely

cdef extern from "blocks.h" nogil:
    enum: MAP_STEP
    void map_xml(Cursor text, size_t length, uint8_t* stops)
    void map_json(Cursor text, size_t length, uint8_t* stops, uint8_t* non_digits)
    uint64_t bits_from(const uint8_t* bitmap, size_t offset)
    size_t lowest_bit(uint64_t bits)

cdef enum:
    MAX_WINDOW = 8192  # bytes
    BITMAP_SIZE = (MAX_WINDOW >> 3) + 8
    BITS_AT_ONCE = 56

cdef struct Window:
    # The bitmaps have a bit for each byte from `start` to `end`, and then 64 bits that are set.
    Cursor start
    Cursor end
    uint8_t stops[BITMAP_SIZE]       # the bytes that may end a value, or that need a closer look inside one
    uint8_t non_digits[BITMAP_SIZE]  # only for JSON


cdef inline void close_window(Window* window, Cursor at) noexcept nogil:
    """Make the window empty. That is how it starts, and it is needed again if the bytes under it change."""
    window.start = window.end = at


cdef inline void begin_message(Window* window, Cursor start, Cursor readable) noexcept nogil:
    """Keep the window only if it starts before this message, and shows nothing that may not be read."""
    if not (window.start <= start and window.end <= readable):
        close_window(window, start)


cdef inline bint move_window(Window* window, Cursor at, Cursor readable, bint for_json) noexcept nogil:
    """Make the window start at `at`. Return False, and change nothing, if too few bytes are left for one."""
    if readable - at < MAP_STEP:
        return False
    cdef size_t length = min(readable - at, <Py_ssize_t>MAX_WINDOW) & -MAP_STEP
    if for_json:
        map_json(at, length, window.stops, window.non_digits)
        memset(window.non_digits + (length >> 3), 0xFF, 8)
    else:
        map_xml(at, length, window.stops)
    memset(window.stops + (length >> 3), 0xFF, 8)
    window.start, window.end = at, at + length
    return True


cdef inline size_t next_stop(const Window* window, size_t offset) noexcept nogil:
    """Find the first stop from an offset on, or else the window's end. The offset must not lie beyond that."""
    cdef uint64_t bits = bits_from(window.stops, offset)
    while not likely(bits != 0):
        offset += BITS_AT_ONCE
        bits = bits_from(window.stops, offset)
    return offset + <uint32_t>lowest_bit(bits)
