"""Scans one message in one pass, to find its end, check it and record the wanted fields.

It accepts only what lxml accepts too, and reads nothing outside the span that it is given.
"""

import os

from libc.stdint cimport UINT32_MAX, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcmp

from .delimiters cimport Delimiters, delimiters_from, next_delimiter
from .lexical cimport (
    BAD, WIDTH, equal_bytes, find_closer, hash_name, likely, past_characters, past_name,
    past_reference, past_space, plain_value, starts, unlikely,
)
from .names cimport number_of
from .prolog cimport (
    is_ascii, past_comment, past_declaration, past_doctype, past_instruction, past_misc, starts_declaration,
)
from .records cimport ATTRIBUTE, ENCODED, Record, append_record

cdef enum:
    FEW_ATTRIBUTES = 48  # up to here, comparing every pair of hashes is quicker than a table

cdef uint64_t SEED = int.from_bytes(os.urandom(8))  # so that no sender can make names collide

cdef struct OpenElement:
    # An element whose end tag is still to come.
    Cursor name
    uint32_t length
    int32_t nearest  # its own record, or else that of its nearest recorded ancestor

cdef struct Pass:
    Cursor message
    Cursor end
    const NameTable* names
    Records* records
    size_t first  # the message's first record


cdef inline int32_t add_record(Pass* scan, uint32_t name, int32_t parent, int depth) noexcept nogil:
    """Add a record. Return its index in the message, or -1 if memory has run out."""
    if not append_record(scan.records, Record(name, 0, 0, parent, depth, 0)):
        return -1
    return scan.records.count - 1 - scan.first


cdef inline Record* record_at(Pass* scan, int32_t position) noexcept nogil:
    return &scan.records.items[scan.first + position]


cdef inline Cursor past_special_text(Cursor at, Cursor end) noexcept nogil:
    """Skip a reference, or characters that need a closer check."""
    cdef uint32_t code
    if at[0] == c'&':
        return past_reference(at, end, &code)
    if at[0] == c'\r':
        return at + 1
    return BAD if starts(at, end, "]]>", 3) else past_characters(at, end, c']')


cdef inline Cursor find_quote(Cursor at, Cursor end, uint8_t quote, uint16_t* flags) noexcept nogil:
    """Find where an attribute's value ends."""
    cdef size_t run
    cdef uint32_t code
    while at != BAD and at < end:
        if end - at >= WIDTH:
            run = plain_value(at, quote)
            if run == WIDTH:
                at += WIDTH
                continue
            at += run
        if at[0] == quote:
            break
        if at[0] == c'&' or at[0] < c' ':
            flags[0] |= ENCODED
        if at[0] == c'<':
            return BAD
        at = past_reference(at, end, &code) if at[0] == c'&' else past_characters(at, end, quote)
    return at


cdef bint repeats_attribute(Cursor at, Cursor end, size_t count) noexcept nogil:
    """Check `count` attributes, which are otherwise well-formed, for a repeated name."""
    cdef size_t slots = 4, slot, length
    cdef Cursor name, local
    while slots < 2 * count:
        slots *= 2
    cdef OpenElement* seen = <OpenElement*>calloc(slots, sizeof(OpenElement))
    cdef bint repeated = seen == NULL
    while count and not repeated:
        name = past_space(at, end)
        at = past_name(name, end, &local)
        length = at - name
        slot = hash_name(name, length, SEED) & (slots - 1)
        while seen[slot].name != NULL and not repeated:
            repeated = seen[slot].length == length and memcmp(seen[slot].name, name, length) == 0
            slot = (slot + 1) & (slots - 1)
        seen[slot] = OpenElement(name, length, 0)
        at = past_space(past_space(at, end) + 1, end)
        at = <Cursor>memchr(at + 1, at[0], end - at - 1) + 1
        count -= 1
    free(seen)
    return repeated


cdef inline bint declares_namespace(Cursor name, Cursor end) noexcept nogil:
    return starts(name, end, "xmlns", 5) and (end - name == 5 or name[5] == c':')


cdef inline Cursor past_attribute(Pass* scan, Cursor name, int32_t parent, int depth, uint32_t* hashed) noexcept nogil:
    cdef Cursor end = scan.end, local, value, at
    cdef Cursor name_end = past_name(name, end, &local)
    cdef uint16_t flags = ATTRIBUTE
    cdef uint32_t number
    cdef int32_t position
    if name_end == BAD:
        return BAD
    at = name_end
    if likely(starts(at, end, '="', 2)):
        at += 1
    else:
        at = past_space(at, end)
        if at == end or at[0] != c'=':
            return end if at == end else BAD
        at = past_space(at + 1, end)
        if at == end or (at[0] != c'"' and at[0] != c"'"):
            return end if at == end else BAD
    value = at + 1
    at = value + plain_value(value, c'"') if likely(end - value > WIDTH and value[-1] == c'"') else value
    if at == end or at[0] != value[-1]:
        at = find_quote(at, end, value[-1], &flags)
        if at == BAD or at == end:
            return at
    hashed[0] = hash_name(name, name_end - name, SEED)
    number = number_of(scan.names, local, name_end - local)
    if (number or scan.names.everything) and not declares_namespace(name, name_end):
        position = add_record(scan, number, parent, depth)
        if position < 0:
            return BAD
        record_at(scan, position)[0] = Record(number, value - scan.message, at - scan.message, parent, depth, flags)
    return at + 1


cdef Cursor past_attributes(Pass* scan, Cursor first, int32_t parent, int depth) noexcept nogil:
    """Skip attributes, up to the ">" or "/" that ends a start tag."""
    cdef Cursor end = scan.end, at = first, name
    cdef uint32_t[FEW_ATTRIBUTES] hashes
    cdef uint32_t hashed = 0
    cdef size_t count = 0, i
    cdef uint64_t seen = 0  # a bit for each hash so far, which spares most comparisons
    cdef bint suspect = False
    while True:
        name = at + 1 if likely(end - at > 1 and at[0] == c' ' and at[1] > c' ') else past_space(at, end)
        if name == end:
            return end
        if name[0] == c'>' or name[0] == c'/':
            return BAD if suspect and repeats_attribute(first, end, count) else name
        at = BAD if name == at else past_attribute(scan, name, parent, depth, &hashed)
        if at == BAD:
            return BAD
        if count < FEW_ATTRIBUTES:
            if unlikely(seen >> (hashed & 63) & 1):
                for i in range(count):
                    suspect |= hashes[i] == hashed
            seen |= 1ULL << (hashed & 63)
            hashes[count] = hashed
        else:
            suspect = True
        count += 1


cdef inline bint closes_plainly(Cursor at, const OpenElement* element) noexcept nogil:
    """Whether a short name and ">" follow. Reads WIDTH + 1 bytes."""
    return equal_bytes(at, element.name) >= element.length and at[element.length] == c'>'


cdef Cursor find_tag_end(Cursor at, Cursor end, const OpenElement* element) noexcept nogil:
    """Find the ">" of an end tag, given its name's position."""
    cdef Py_ssize_t length = element.length
    if memcmp(at, element.name, min(length, end - at)):
        return BAD
    at = past_space(at + min(length, end - at), end)
    return at if at == end or at[0] == c'>' else BAD


cdef Cursor past_section(Cursor at, Cursor end) noexcept nogil:
    """Skip a comment, a CDATA section or a processing instruction."""
    if at[1] == c'?':
        return past_instruction(at, end)
    if starts(at, end, "<!--", 4):
        return past_comment(at, end)
    if not starts(at, end, "<![CDATA[", 9):
        return end if starts(at, end, "<![CDATA[", min(end - at, 9)) or end - at == 3 and at[2] == c'-' else BAD
    at = find_closer(at + 9, end, "]]>", 3)
    return at if at == BAD or at == end else at + 3


cdef Cursor find_root_end(Pass* scan, Cursor at, int max_depth) noexcept nogil:
    """Scan from the root's "<" to its last ">". It is one loop, so that its state stays in registers."""
    cdef OpenElement[MAX_DEPTH + 1] stack
    cdef OpenElement* top = stack
    cdef Cursor end = scan.end, name, local
    cdef Cursor encoded = at  # the latest byte of content that does not stand for itself
    cdef const NameTable* names = scan.names
    cdef Record* record
    cdef uint32_t number
    cdef int32_t nearest
    cdef Delimiters delimiters = delimiters_from(at + 1, end)
    if end - at < 2 or at[1] in b"/!?":
        return end if end - at < 2 else BAD
    top.nearest = -1
    while True:
        if at[1] == c'/':
            if top.nearest != top[-1].nearest:
                record = record_at(scan, top.nearest)
                record.end = at - scan.message
                record.flags = ENCODED if encoded >= scan.message + record.start else 0
            encoded = at
            if likely(end - at > WIDTH + 2 and closes_plainly(at + 2, top)):
                at += 2 + top.length
            else:
                at = find_tag_end(at + 2, end, top)
                if at == BAD or at == end:
                    return at
            top -= 1
            if top == stack:
                return at
            at += 1
        elif unlikely(at[1] == c'!' or at[1] == c'?'):
            encoded = at
            at = past_section(at, end)
            if at == BAD:
                return BAD
        else:
            encoded = at
            name = at + 1
            at = past_name(name, end, &local)
            if unlikely(at == BAD or at == end or top == stack + max_depth):
                return BAD if top == stack + max_depth else at
            nearest = top.nearest
            number = number_of(names, local, at - local)
            if number or names.everything or top == stack:
                nearest = add_record(scan, number, nearest, top - stack + 1)
                if nearest < 0:
                    return BAD
            top[1] = OpenElement(name, at - name, nearest)
            if unlikely(at[0] != c'>'):
                at = past_attributes(scan, at, nearest, top - stack + 2)
                if at == BAD or at == end:
                    return at
            if nearest != top.nearest:
                record = record_at(scan, nearest)
                record.start = record.end = at + 1 - scan.message
            if likely(at[0] == c'>'):
                top += 1
            else:
                at += 1
                if at == end or at[0] != c'>':
                    return end if at == end else BAD
                if top == stack:
                    return at
            at += 1
        at = next_delimiter(&delimiters, at, end)
        while unlikely(end - at < 2 or at[0] != c'<'):
            if end - at < 2 and (at == end or at[0] == c'<'):
                return end
            encoded = at if at[0] == c'&' or at[0] == c'\r' else encoded
            at = past_special_text(at, end)
            if at == BAD or at == end:
                return at
            at = next_delimiter(&delimiters, at, end)


cdef inline Cursor find_message_end(Pass* scan, Cursor at, int max_depth, bint* ascii_only) noexcept nogil:
    cdef Cursor end = scan.end
    if end - at > 1 and (at[1] == c'?' or at[1] == c'!'):
        if starts_declaration(at, end):
            at = past_declaration(at, end, ascii_only)
        at = past_misc(at, end)
        if at != BAD and starts(at, end, "<!DOCTYPE", 9):
            at = past_misc(past_doctype(at, end), end)
    if at == BAD or at == end:
        return at
    return find_root_end(scan, at, min(max_depth, <int>MAX_DEPTH)) if at[0] == c'<' else BAD


cdef Outcome scan_next(
    Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    cdef Pass scan = Pass(start, end, names, records, records.count)
    cdef bint ascii_only = False
    cdef Cursor last = find_message_end(&scan, start, max_depth, &ascii_only)
    if last == BAD or last == end or (ascii_only and not is_ascii(start, last)):
        records.count = scan.first
        return UNFINISHED if last == end else DOUBTFUL
    after[0] = last + 1
    return WHOLE


cdef Outcome scan_message(
    Cursor message, size_t length, const NameTable* names, Records* records, int max_depth=MAX_DEPTH
) noexcept nogil:
    if length == 0 or length >= UINT32_MAX:
        return DOUBTFUL
    cdef Cursor end = message + length
    cdef Pass scan = Pass(message, end, names, records, records.count)
    cdef bint ascii_only = False
    cdef Cursor start = past_space(message + (3 if starts(message, end, b"\xef\xbb\xbf", 3) else 0), end)
    cdef Cursor last = find_message_end(&scan, start, max_depth, &ascii_only)
    if last == BAD or last == end or not only_comments(last + 1, end) or (ascii_only and not is_ascii(start, end)):
        records.count = scan.first
        return DOUBTFUL
    return WHOLE


cdef inline bint only_comments(Cursor at, Cursor end) noexcept nogil:
    """Whether only comments follow. One that ends at `end` might be cut off, so it is left to lxml."""
    while True:
        at = past_space(at, end)
        if at == end:
            return True
        at = past_comment(at, end) if starts(at, end, "<!--", 4) else BAD
        if at == BAD or at == end:
            return False
