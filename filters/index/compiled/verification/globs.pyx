# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""LIKE patterns and wildcard terms. A pattern's parts are pieces, with any text between them."""

from libc.stdint cimport uint32_t

from .checks cimport GAPS

cdef enum:
    ANY_CHARACTER = 0xFF  # in a piece; UTF-8 never has this byte


cdef bint fits(const Check* pattern, Cursor at, Cursor end) noexcept nogil:
    """The leftmost place for each piece leaves most room for the rest, so none is ever tried again."""
    cdef const Check* tail = pattern.parts[pattern.count - 1]
    cdef uint32_t index
    at = past_piece(pattern.parts[0], at, end)
    if at == NULL or pattern.count == 1:
        return at == end
    cdef Cursor last = start_of_tail(tail, at, end)
    if last == NULL or past_piece(tail, last, end) != end:
        return False
    for index in range(1, pattern.count - 1):
        at = past_first(pattern.parts[index], at, last)
        if at == NULL:
            return False
    return True


cdef inline Cursor past_character(Cursor at, Cursor end) noexcept nogil:
    at += 1
    while at < end and not starts_character(at[0]):
        at += 1
    return at


cdef inline Cursor past_piece(const Check* piece, Cursor at, Cursor end) noexcept nogil:
    """NULL unless the text starts with it."""
    cdef uint32_t index
    for index in range(piece.count):
        if at == end or not (at[0] == piece.text[index] or piece.text[index] == ANY_CHARACTER):
            return NULL
        at = at + 1 if at[0] == piece.text[index] else past_character(at, end)
    return at


cdef inline Cursor start_of_tail(const Check* piece, Cursor at, Cursor end) noexcept nogil:
    """As many characters before the end as the piece has, or NULL."""
    cdef uint32_t index
    for index in range(piece.count):
        if starts_character(piece.text[index]):
            if end == at:
                return NULL
            end -= 1
            while end > at and not starts_character(end[0]):
                end -= 1
    return end


cdef Cursor past_first(const Check* piece, Cursor at, Cursor end) noexcept nogil:
    """The end of the piece's first occurrence, or NULL. One with gaps is short, so every place can be tried."""
    cdef Cursor found = NULL
    if not piece.flags & GAPS:
        found = find_part(at, end - at, piece.text, piece.count)
        return found + piece.count if found else found
    while at < end and found == NULL:
        found, at = past_piece(piece, at, end), past_character(at, end)
    return found
