"""Scans one JSON object in one pass, to find its end, check it and record the wanted fields.

It accepts exactly what the parser does, and reads nothing outside the span that it is given. The `past_`
functions answer as those of tokens.pxd do. `room` is the number of levels by which the nesting may still grow.
"""

from libc.stdint cimport UINT32_MAX, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memchr

from ..lexical cimport BAD, WIDTH, is_letter, likely, unlikely
from ..names cimport number_of
from ..records cimport ALSO_ATTRIBUTE, ATTRIBUTE, ENCODED, JSON, MEMBER, OBJECT, STRING, Record, append_record
from ..scanner cimport DOUBTFUL, MAX_DEPTH, UNFINISHED, WHOLE
from .keys cimport MAX_KEY, MAX_PLAIN_KEY, spell_key
from .tokens cimport find_closing_quote, first_token, past_blank, past_decimal, past_word, plain_key

cdef Cursor ROOT = b"{}"  # JSON_ROOT and TOP_LEVEL of filters/naming.py
cdef Cursor TOP_LEVEL = b"/*"

cdef struct ObjectPass:
    Cursor message
    Cursor end
    const NameTable* names
    Records* records
    size_t first  # the message's first record
    int all_down_to  # the depth down to which every field is recorded
    bint closed  # tells a message that ends at `end` from one that is cut there
    uint8_t[MAX_KEY] spelt  # the names of the latest unusual key; here, so that the recursion needs little stack

cdef struct Place:
    # Where in the tree a key puts its values.
    uint32_t name
    int32_t parent
    uint16_t depth
    uint16_t flags  # 0 if they are not wanted


cdef inline Place place_of(
    const ObjectPass* scan, Cursor name, size_t length, int32_t parent, int depth, uint16_t flags
) noexcept nogil:
    cdef uint32_t number = number_of(scan.names, name, length)
    return Place(number, parent, depth, flags if number or depth <= scan.all_down_to else 0)


cdef bint add(ObjectPass* scan, Place place, Cursor start, Cursor end, uint16_t flags) noexcept nogil:
    """Add a record. Return False if memory has run out."""
    flags |= place.flags
    if flags & (OBJECT | MEMBER) and flags & ATTRIBUTE:  # it has children, so paths must be able to pass it
        flags ^= ATTRIBUTE | ALSO_ATTRIBUTE
    return append_record(
        scan.records, Record(place.name, start - scan.message, end - scan.message, place.parent, place.depth, flags)
    )


cdef inline int32_t last_added(const ObjectPass* scan) noexcept nogil:
    return scan.records.count - 1 - scan.first


cdef inline void end_record(ObjectPass* scan, int32_t position, Cursor at) noexcept nogil:
    scan.records.items[scan.first + position].end = at - scan.message


cdef inline Cursor past_value(ObjectPass* scan, Cursor start, Cursor end, Place place, int room) noexcept nogil:
    cdef Cursor at
    cdef bint escaped = False
    if start[0] == c'"':
        at = find_closing_quote(start + 1, end, &escaped)
        if at == BAD or at == end:
            return at
        if unlikely(place.flags) and not add(scan, place, start + 1, at, STRING | ENCODED if escaped else STRING):
            return BAD
        return at + 1
    if start[0] <= c'9':
        at = past_decimal(start, end)
    elif start[0] == c'n':
        at = start = past_word(start, end, "null", 4)
    elif start[0] == c'{':
        return past_object(scan, start, place, room - 1)
    elif start[0] == c'[':
        return past_array(scan, start, place, room - 1)
    else:
        at = past_word(start, end, "true", 4) if start[0] == c't' else past_word(start, end, "false", 5)
    return BAD if unlikely(place.flags) and at != BAD and not add(scan, place, start, at, 0) else at


cdef Cursor past_array(ObjectPass* scan, Cursor at, Place place, int room) noexcept nogil:
    cdef Cursor end = scan.end
    if room < 0:
        return BAD
    at = past_blank(at + 1, end)
    if at < end and at[0] == c']':
        return at + 1
    while at < end:
        at = past_value(scan, at, end, place, room)
        if at == BAD:
            return BAD
        at = past_blank(at, end)
        if at == end or at[0] != c',':
            return end if at == end else at + 1 if at[0] == c']' else BAD
        at = past_blank(at + 1, end)
    return end


cdef inline Cursor past_values(ObjectPass* scan, Cursor at, Cursor end, Place place, int room) noexcept nogil:
    """Skip a key's colon and its value. A key whose arrays hold nothing is still present."""
    if likely(end - at > 1 and at[0] == c':' and at[1] > c' '):
        at += 1
    else:
        at = past_blank(at, end)
        if at == end or at[0] != c':':
            return end if at == end else BAD
        at = past_blank(at + 1, end)
        if at == end:
            return end
    if likely(not place.flags):
        return past_value(scan, at, end, place, room)
    cdef size_t before = scan.records.count
    at = past_value(scan, at, end, place, room)
    return BAD if at != BAD and scan.records.count == before and not add(scan, place, at, at, 0) else at


cdef Cursor past_unusual_member(ObjectPass* scan, Cursor key, int32_t parent, int depth, int room) noexcept nogil:
    """Skip a member whose key is not a name as it stands. Each dot in it adds an element around the value."""
    cdef bint escaped = False
    cdef Cursor at = find_closing_quote(key + 1, scan.end, &escaped)
    cdef Place place = Place(0, parent, depth, 0)
    if at == BAD or at == scan.end:
        return at
    if not place_key(scan, key, at, escaped, &place) or place.depth - depth > room:
        return BAD
    at = past_values(scan, at + 1, scan.end, place, room - (place.depth - depth))
    while at != BAD and place.parent != parent:
        end_record(scan, place.parent, at)
        place.parent = scan.records.items[scan.first + place.parent].parent
    return at


cdef bint place_key(ObjectPass* scan, Cursor key, Cursor closing, bint escaped, Place* place) noexcept nogil:
    """Move `place` to a key's last name, and add the records for those before it."""
    cdef uint8_t* names = scan.spelt
    cdef Cursor end = names + spell_key(key + 1, closing, escaped, names), dot
    cdef Cursor name = names + (names[0] == c'@')
    cdef uint16_t flags = JSON | ATTRIBUTE if names[0] == c'@' else JSON
    while True:
        dot = <Cursor>memchr(name, c'.', end - name)
        place[0] = place_of(scan, name, (end if dot == NULL else dot) - name, place.parent, place.depth, flags)
        if dot == NULL:
            return True
        if place.flags:
            if not add(scan, place[0], key, key, MEMBER | ENCODED):
                return False
            place.parent = last_added(scan)
        name, flags, place.depth = dot + 1, JSON, place.depth + 1


cdef inline Cursor past_plain_key(Cursor key, Cursor end) noexcept nogil:
    """Find the closing quote of a key that is a name as it stands, or else return BAD."""
    cdef Cursor at = key + 1
    cdef size_t run = WIDTH
    while run == WIDTH and likely(end - at > WIDTH):
        run = plain_key(at)
        at += run
    if unlikely(run == WIDTH):  # too near the end for vectors
        while at < end and is_letter(at[0]):
            at += 1
    return at if likely(at < end and at[0] == c'"' and key[1] > c'9' and at - key <= MAX_PLAIN_KEY) else BAD


cdef Cursor past_object(ObjectPass* scan, Cursor start, Place own, int room) noexcept nogil:
    cdef Cursor end = scan.end, at = past_blank(start + 1, end), closing
    cdef int32_t parent = own.parent
    cdef int depth = own.depth + 1
    cdef Place place
    if room < 0 or (own.flags and not add(scan, own, start, start, OBJECT | ENCODED)):
        return BAD
    if own.flags:
        parent = last_added(scan)
    if at == end:
        return end
    while at[0] == c'"':
        closing = past_plain_key(at, end)
        if likely(closing != BAD):
            place = place_of(scan, at + 1, closing - at - 1, parent, depth, JSON)
            at = past_values(scan, closing + 1, end, place, room)
        else:
            at = past_unusual_member(scan, at, parent, depth, room)
        if at == BAD:
            return BAD
        if likely(end - at > 1 and at[0] == c',' and at[1] == c'"'):
            at += 1
            continue
        at = past_blank(at, end)
        if at == end:
            return end
        if at[0] != c',':
            break
        at = past_blank(at + 1, end)
        if at == end or at[0] != c'"':
            return end if at == end else BAD
    if at[0] != c'}':
        return BAD
    if own.flags:
        end_record(scan, parent, at + 1)
        scan.closed = parent == 0
    return at + 1


cdef inline Outcome scan_from(
    Cursor message, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    cdef ObjectPass scan
    scan.message, scan.end, scan.closed = message, end, False
    scan.names, scan.records, scan.first = names, records, records.count
    scan.all_down_to = MAX_DEPTH + 1 if names.everything else 2 if number_of(names, TOP_LEVEL, 2) else 1
    cdef Place root = place_of(&scan, ROOT, 2, -1, 1, JSON)
    cdef Cursor last = past_object(&scan, start, root, min(max_depth, <int>MAX_DEPTH) - 1)
    if not scan.closed:
        records.count = scan.first
        return DOUBTFUL if last == BAD else UNFINISHED
    after[0] = last
    return WHOLE


cdef Outcome scan_next_object(
    Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    return scan_from(start, start, end, max_depth, names, records, after)


cdef Outcome scan_object(
    Cursor message, size_t length, const NameTable* names, Records* records, int max_depth
) noexcept nogil:
    cdef Cursor end = message + length, start = first_token(message, end), after = NULL
    cdef size_t first = records.count
    if length >= UINT32_MAX or start == end or start[0] != c'{':
        return DOUBTFUL
    if scan_from(message, start, end, max_depth, names, records, &after) == WHOLE and past_blank(after, end) == end:
        return WHOLE
    records.count = first
    return DOUBTFUL
