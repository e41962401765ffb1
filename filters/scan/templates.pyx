"""Scans quickly through runs of messages that differ only in their values, as those of most feeds do.

One message that the scanner has accepted is the model, and its markup the template. Another with the
very same markup, and nothing but plain ASCII for values, is well-formed for the same reasons, and has the same
records at shifted offsets. So `</Low><High>` is one comparison, not two tags. Whatever does not fit goes to the
scanner.
"""

from libc.stdlib cimport realloc
from libc.string cimport memchr, memcpy

from .json.known_keys cimport forget_keys
from .lexical cimport BAD, WIDTH, equal_bytes, likely, past_space, plain_text, plain_value, starts
from .scanner cimport WHOLE, scan_message, scan_next

cdef enum:
    MAX_MODEL = 4 * MAX_MARKUP
    FIRST_WAIT = 3  # a shorter run would not earn its model back
    MAX_WAIT = 1024
    MAX_CREDIT = 16


cdef void begin_run(Template* template) noexcept nogil:
    forget_keys(&template.keys)
    template.credit = -1
    template.wait = template.next_wait = FIRST_WAIT


cdef Outcome scan_next_in_run(
    Template* template, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    cdef size_t first = records.count
    cdef Cursor last = past_fitting(template, start, end) if template.credit >= 0 else BAD
    if last != BAD and take_records(template, records):
        after[0] = last
        return WHOLE
    cdef Outcome outcome = scan_next(start, end, max_depth, names, records, after)
    if outcome == WHOLE:
        missed(template, start, after[0], records.items + first, records.count - first)
    return outcome


cdef Outcome scan_message_in_run(
    Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil:
    cdef size_t first = records.count
    cdef Cursor end = message + length
    readable = end + min(readable - end, <Py_ssize_t>WIDTH)
    if template.credit >= 0 and past_fitting(template, message, readable) == end and take_records(template, records):
        return WHOLE
    cdef Outcome outcome = scan_message(message, length, names, records, max_depth)
    if outcome == WHOLE:
        missed(template, message, end, records.items + first, records.count - first)
    return outcome


cdef inline Cursor past_fitting(Template* template, Cursor start, Cursor end) noexcept nogil:
    """Find where a message that fits the template ends, or BAD. It must end WIDTH bytes before `end`."""
    cdef Cursor at = start, markup = template.markup
    cdef Piece* piece = template.pieces
    cdef Piece* last = piece + template.piece_count - 1
    cdef size_t left, run
    while True:
        left = piece.length
        if <size_t>(end - at) < left + WIDTH:
            return BAD
        piece.shift = at - start - piece.start
        while left > WIDTH:
            if equal_bytes(at, markup) != WIDTH:
                return BAD
            at, markup, left = at + WIDTH, markup + WIDTH, left - WIDTH
        if equal_bytes(at, markup) < left:
            return BAD
        at, markup = at + left, markup + left
        if piece == last:
            return at
        while True:  # the next piece begins with what must end the value
            run = plain_value(at, piece.quote) if piece.quote else plain_text(at)
            at += run
            if likely(run < WIDTH) or end - at < WIDTH:
                break
        piece += 1


cdef inline bint take_records(Template* template, Records* records) noexcept nogil:
    """Append the records of the message that has just fitted. Return False if memory has run out."""
    cdef size_t index, capacity = 2 * records.capacity + MAX_RECORDS
    cdef Record* record
    if records.capacity - records.count < template.slot_count:
        record = <Record*>realloc(records.items, capacity * sizeof(Record))
        if record == NULL:
            return False
        records.items, records.capacity = record, capacity
    for index in range(template.slot_count):
        record = &records.items[records.count + index]
        record[0] = template.slots[index].record
        record.start += template.pieces[template.slots[index].start_piece].shift
        record.end += template.pieces[template.slots[index].end_piece].shift
    records.count += template.slot_count
    if template.credit < MAX_CREDIT:
        template.credit += 1
    else:
        template.wait = template.next_wait = FIRST_WAIT
    return True


cdef inline void missed(
    Template* template, Cursor start, Cursor end, const Record* records, size_t count
) noexcept nogil:
    """Note a message that did not fit, and now and then make it the new model."""
    cdef size_t index
    if template.credit >= 0:
        template.credit -= 1
        return
    template.wait -= 1
    if template.wait:
        return
    template.wait = template.next_wait = min(2 * template.next_wait, <uint32_t>MAX_WAIT)
    if end - start <= MAX_MODEL and count <= MAX_RECORDS and cut_into_pieces(template, start, end):
        template.credit, template.slot_count = 1, count
        for index in range(count):
            template.slots[index] = Slot(
                records[index], piece_at(template, records[index].start), piece_at(template, records[index].end)
            )


cdef bint cut_into_pieces(Template* template, Cursor start, Cursor end) noexcept nogil:
    """Cut a well-formed message at its values. Fail on too many pieces, a section, or an unusual value."""
    cdef Cursor at = start, piece = start, value
    cdef size_t used = 0
    cdef uint8_t quote
    cdef bint in_tag = False
    if starts(at, end, "<?xml ", 6):
        while not starts(at, end, "?>", 2):
            at += 1
        at += 2
    template.piece_count = 0
    while True:
        value = find_value(at, end, &in_tag)
        if value == BAD or template.piece_count == MAX_PIECES or used + (value - piece) > MAX_MARKUP:
            return False
        quote = value[-1] if in_tag else 0
        template.pieces[template.piece_count] = Piece(piece - start, value - piece, 0, quote)
        template.piece_count += 1
        memcpy(template.markup + used, piece, value - piece)
        used += value - piece
        if value == end:
            return True
        piece = <Cursor>memchr(value, quote if quote else c'<', end - value)
        if piece == NULL or not is_plain(value, piece):
            return False
        at = piece + (quote != 0)


cdef Cursor find_value(Cursor at, Cursor end, bint* in_tag) noexcept nogil:
    """Find the next attribute value or text that is not blank. Return `end` if none, and BAD at a section."""
    cdef Cursor after
    while at < end:
        if not in_tag[0]:
            after = past_space(at, end)
            if after == end:
                break
            if after[0] != c'<':
                return at
            if after[1] == c'!' or after[1] == c'?':
                return BAD
            at, in_tag[0] = after, True
        elif at[0] == c'>':
            in_tag[0] = False
        elif at[0] == c'"' or at[0] == c"'":
            if at[1] != at[0]:
                return at + 1
            at += 1
        at += 1
    return end


cdef inline bint is_plain(Cursor at, Cursor end) noexcept nogil:
    """Whether the value leaves its record unmarked, as those of the messages that fit will."""
    while at < end and c' ' <= at[0] < 0x80 and at[0] != c'&':
        at += 1
    return at == end


cdef uint32_t piece_at(const Template* template, uint32_t offset) noexcept nogil:
    """Find the piece that holds an offset. A record's span starts and ends in markup, or at its edge."""
    cdef uint32_t low = 0, high = template.piece_count, middle
    while high - low > 1:
        middle = (low + high) // 2
        if template.pieces[middle].start <= offset:
            low = middle
        else:
            high = middle
    return low
