"""Scans one JSON object in one pass, to find its end, check it and record the wanted fields.

It accepts exactly what the parser does, and reads nothing outside the span that it is given. The `past_`
functions return what those of tokens.pxd do. `room` is the number of levels by which the nesting may still grow.
"""

from libc.stdint cimport UINT32_MAX, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memchr, memcpy

from ..lexical cimport BAD, WIDTH, is_letter, likely, unlikely
from ..names cimport number_of
from ..records cimport ALSO_ATTRIBUTE, ATTRIBUTE, ENCODED, JSON, MEMBER, OBJECT, STRING, Record, append_record
from ..scanner cimport DOUBTFUL, MAX_DEPTH, UNFINISHED, WHOLE
from .keys cimport MAX_KEY, MAX_NAMES, MAX_PLAIN_KEY, spell_key
from .known_keys cimport KEY_ROOM, MAX_KNOWN_NAMES, KnownKey, before_message, find_key
from .tokens cimport (
    SCALAR_ROOM, equal_prefix, find_closing_quote, first_token, past_blank, past_decimal, past_plain_scalar, past_word,
    plain_key,
)

cdef Cursor ROOT = b"{}"  # JSON_ROOT and TOP_LEVEL of filters/naming.py
cdef Cursor TOP_LEVEL = b"/*"

cdef struct KeyNames:
    Cursor start  # of the key
    size_t count
    bint is_attribute
    uint32_t[MAX_NAMES] numbers
    uint8_t[MAX_KEY] spelt

cdef struct ObjectPass:
    Cursor message
    Cursor end
    const NameTable* names
    Records* records
    size_t first  # the message's first record
    int all_down_to  # the depth down to which every field is recorded
    bint closed  # tells a message that ends at `end` from one that is cut there
    KnownKeys* known
    KnownKey* latest  # the key whose `next` is expected, or NULL if no keys are kept
    KeyNames key  # of the latest key that was not expected; here, so that the recursion needs little stack

cdef struct Place:
    # Where in the tree a key puts its values.
    uint32_t name
    int32_t parent
    uint16_t depth
    uint16_t flags  # 0 if they are not wanted


cdef inline Place place_of(
    const ObjectPass* scan, uint32_t number, int32_t parent, int depth, bint is_attribute
) noexcept nogil:
    cdef uint16_t flags = JSON | ATTRIBUTE if is_attribute else JSON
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
    cdef Cursor at = past_plain_scalar(start, end) if likely(not place.flags and end - start > SCALAR_ROOM) else BAD
    return at if likely(at != BAD) else past_any_value(scan, start, end, place, room)


cdef Cursor past_any_value(ObjectPass* scan, Cursor start, Cursor end, Place place, int room) noexcept nogil:
    cdef Cursor at
    cdef bint escaped = False
    start = past_blank(start, end)
    if start == end:
        return end
    if start[0] == c'"':
        at = find_closing_quote(start + 1, end, &escaped)
        if at == BAD or at == end:
            return at
        if place.flags and not add(scan, place, start + 1, at, STRING | ENCODED if escaped else STRING):
            return BAD
        return at + 1
    if start[0] <= c'9':
        at = past_decimal(start, end)
    elif start[0] == c'{':
        return past_object(scan, start, place, room - 1)
    elif start[0] == c'[':
        return past_array(scan, start, place, room - 1)
    elif start[0] == c'n':
        at = start = past_word(start, end, "null", 4)
    else:
        at = past_word(start, end, "true", 4) if start[0] == c't' else past_word(start, end, "false", 5)
    return BAD if place.flags and at != BAD and not add(scan, place, start, at, 0) else at


cdef Cursor past_array(ObjectPass* scan, Cursor at, Place place, int room) noexcept nogil:
    cdef Cursor end = scan.end
    if room < 0:
        return BAD
    at = past_blank(at + 1, end)
    if at < end and at[0] == c']':
        return at + 1
    while True:
        at = past_value(scan, at, end, place, room)
        if at == BAD:
            return BAD
        at = past_blank(at, end)
        if at == end or at[0] != c',':
            return end if at == end else at + 1 if at[0] == c']' else BAD
        at = past_blank(at + 1, end)


cdef Cursor past_member_value(
    ObjectPass* scan, Cursor key, Cursor at, const uint32_t* numbers, size_t count, bint is_attribute,
    int32_t parent, int depth, int room,
) noexcept nogil:
    """Skip the value of a key with these names. Each but the last adds an element around the value."""
    cdef Place place = place_of(scan, numbers[0], parent, depth, is_attribute)
    cdef size_t index, before
    if <int>count - 1 > room:
        return BAD
    for index in range(1, count):
        if place.flags and not add(scan, place, key, key, MEMBER | ENCODED):
            return BAD
        place = place_of(scan, numbers[index], last_added(scan) if place.flags else place.parent, depth + index, False)
    before = scan.records.count
    at = past_value(scan, at, scan.end, place, room - (count - 1))
    if at == BAD or (place.flags and scan.records.count == before and not add(scan, place, at, at, 0)):
        return BAD  # the record is for a key whose arrays hold nothing, which is still present
    while place.parent != parent:
        end_record(scan, place.parent, at)
        place.parent = scan.records.items[scan.first + place.parent].parent
    return at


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


cdef inline Cursor past_key(ObjectPass* scan, Cursor key, Cursor end) noexcept nogil:
    """Skip a key, and put its names in `scan.key`."""
    cdef Cursor closing = past_plain_key(key, end)
    scan.key.start = key
    if unlikely(closing == BAD):
        return past_unusual_key(scan, key, end)
    scan.key.count, scan.key.is_attribute = 1, False
    scan.key.numbers[0] = number_of(scan.names, key + 1, closing - key - 1)
    return closing + 1


cdef Cursor past_unusual_key(ObjectPass* scan, Cursor key, Cursor end) noexcept nogil:
    cdef bint escaped = False
    cdef Cursor closing = find_closing_quote(key + 1, end, &escaped), name = scan.key.spelt, dot
    if closing == BAD or closing == end:
        return closing
    end = name + spell_key(key + 1, closing, escaped, scan.key.spelt)
    scan.key.count, scan.key.is_attribute = 0, name[0] == c'@'
    name += scan.key.is_attribute
    while name < end and scan.key.count < MAX_NAMES:
        dot = <Cursor>memchr(name, c'.', end - name)
        dot = end if dot == NULL else dot
        scan.key.numbers[scan.key.count] = number_of(scan.names, name, dot - name)
        scan.key.count += 1
        name = dot + 1
    return closing + 1 if scan.key.count else BAD


cdef inline void note_key(ObjectPass* scan, Cursor start, Cursor value, int depth) noexcept nogil:
    """Note that the key in `scan.key`, which was not expected, has come after the latest."""
    if value - start > KEY_ROOM or scan.key.count > MAX_KNOWN_NAMES:
        return
    cdef KnownKey* key = find_key(scan.known, start, value - start, depth)
    if key == NULL:
        return
    if not key.count:
        key.quote, key.count, key.is_attribute = scan.key.start - start, scan.key.count, scan.key.is_attribute
        memcpy(key.numbers, scan.key.numbers, key.count * sizeof(uint32_t))
    scan.latest.next = key
    scan.latest = key


cdef Cursor past_any_member(ObjectPass* scan, Cursor start, int32_t parent, int depth, int room) noexcept nogil:
    """Skip a member, from the "{" or the comma before it."""
    cdef Cursor end = scan.end, at = past_blank(start + 1, end)
    if at == end or at[0] != c'"':
        return end if at == end else BAD
    at = past_key(scan, at, end)
    if at == BAD:
        return BAD
    at = past_blank(at, end)
    if at == end or at[0] != c':':
        return end if at == end else BAD
    at = past_blank(at + 1, end)
    if scan.latest:
        note_key(scan, start, at, depth)
    cdef const KeyNames* key = &scan.key
    if likely(key.count == 1 and not key.numbers[0] and depth > scan.all_down_to):
        return past_value(scan, at, end, Place(0, parent, depth, 0), room)
    return past_member_value(scan, key.start, at, key.numbers, key.count, key.is_attribute, parent, depth, room)


cdef Cursor past_object(ObjectPass* scan, Cursor at, Place own, int room) noexcept nogil:
    cdef Cursor end = scan.end, first = past_blank(at + 1, end)
    cdef int32_t parent = own.parent
    cdef int depth = own.depth + 1
    cdef KnownKey* key
    if room < 0 or (own.flags and not add(scan, own, at, at, OBJECT | ENCODED)):
        return BAD
    if own.flags:
        parent = last_added(scan)
    if first < end and first[0] == c'}':
        at = first
    while at[0] != c'}':
        key = scan.latest.next if likely(scan.latest != NULL and end - at > KEY_ROOM) else NULL
        if unlikely(key == NULL or equal_prefix(at, key.text) < key.length):
            at = past_any_member(scan, at, parent, depth, room)
        else:
            scan.latest = key
            if likely(key.count == 1 and not key.numbers[0] and depth > scan.all_down_to):
                at = past_value(scan, at + key.length, end, Place(0, parent, depth, 0), room)
            else:
                at = past_member_value(
                    scan, at + key.quote, at + key.length, key.numbers, key.count, key.is_attribute, parent, depth, room
                )
        if unlikely(at == BAD or at == end or at[0] != c','):
            at = BAD if at == BAD else past_blank(at, end)
            if at == BAD or at == end:
                return at
            if at[0] != c',' and at[0] != c'}':
                return BAD
    if own.flags:
        end_record(scan, parent, at + 1)
        scan.closed = parent == 0
    return at + 1


cdef inline Outcome scan_from(
    KnownKeys* known, Cursor message, Cursor start, Cursor end, int max_depth,
    const NameTable* names, Records* records, Cursor* after,
) noexcept nogil:
    cdef ObjectPass scan
    scan.message, scan.end, scan.closed = message, end, False
    scan.names, scan.records, scan.first = names, records, records.count
    scan.known, scan.latest = known, before_message(known)
    scan.all_down_to = MAX_DEPTH + 1 if names.everything else 2 if number_of(names, TOP_LEVEL, 2) else 1
    cdef Place root = place_of(&scan, number_of(names, ROOT, 2), -1, 1, False)
    cdef Cursor last = past_object(&scan, start, root, min(max_depth, <int>MAX_DEPTH) - 1)
    if not scan.closed:
        records.count = scan.first
        return DOUBTFUL if last == BAD else UNFINISHED
    after[0] = last
    return WHOLE


cdef Outcome scan_next_object(
    KnownKeys* known, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    return scan_from(known, start, start, end, max_depth, names, records, after)


cdef Outcome scan_object(
    KnownKeys* known, Cursor message, size_t length, const NameTable* names, Records* records, int max_depth
) noexcept nogil:
    cdef Cursor end = message + length, start = first_token(message, end), after = NULL
    cdef size_t first = records.count
    if length >= UINT32_MAX or start == end or start[0] != c'{':
        return DOUBTFUL
    cdef Outcome outcome = scan_from(known, message, start, end, max_depth, names, records, &after)
    if outcome == WHOLE and past_blank(after, end) == end:
        return WHOLE
    records.count = first
    return DOUBTFUL
