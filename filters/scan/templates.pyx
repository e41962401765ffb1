"""Scans quickly through runs of messages that differ only in their values, as those of most feeds do.

One message that the scanner has accepted is the model, and its markup the template. Another message with the very
same markup, and with valid values in the gaps, is well-formed for the same reasons, and has the same records at
shifted offsets. So `</Low><High>` is one comparison, not two tags, and so is `},"geometry":{"type":`. Whatever
does not fit goes to the scanner of its format.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport realloc
from libc.string cimport memchr, memcmp

from .json.known_keys cimport forget_keys
from .json.scanner cimport scan_next_object, scan_object
from .json.tokens cimport is_digit, is_json, past_scalar
from .lexical cimport BAD, WIDTH, likely, plain_text, plain_value, unlikely
from .models cimport JSON_VALUE, MAX_PIECE, MAX_RECORDS, XML_VALUE, Piece, Slot, make_template
from .records cimport ENCODED, STRING, Record
from .scanner cimport WHOLE, scan_message, scan_next
from .windows cimport (
    BITS_AT_ONCE, MAX_WINDOW, Window, begin_message, bits_from, close_window, lowest_bit, move_window, next_stop,
)

cdef extern from "blocks.h" nogil:
    uint32_t equal_bits(Cursor one, Cursor other)
    void prefetch "__builtin_prefetch"(Cursor at)

cdef enum:
    FIRST_WAIT = 3  # messages; in a shorter run, making a template costs more than it saves
    MAX_WAIT = 1024
    MAX_CREDIT = 16
    LONGEST_WORD = 5  # "false"


cdef void begin_run(Template* template) noexcept nogil:
    forget_keys(&template.keys)
    template.credit = -1
    template.wait = template.next_wait = FIRST_WAIT


cdef Outcome scan_next_in_run(
    Template* template, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    cdef size_t first = records.count
    cdef Cursor last = past_fitting(template, start, end, end) if template.credit >= 0 else BAD
    cdef Outcome outcome
    if last != BAD and take_records(template, start, records):
        after[0] = last
        return WHOLE
    if start[0] == c'{':
        outcome = scan_next_object(&template.keys, start, end, max_depth, names, records, after)
    else:
        outcome = scan_next(start, end, max_depth, names, records, after)
    if outcome == WHOLE:
        note_miss(template, start, after[0], records.items + first, records.count - first)
    return outcome


cdef Outcome scan_message_in_run(
    Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil:
    cdef size_t first = records.count
    cdef Cursor end = message + length
    cdef Cursor last = past_fitting(template, message, end, readable) if template.credit >= 0 else BAD
    cdef Outcome outcome
    if last != BAD and last == end and take_records(template, message, records):
        return WHOLE
    if is_json(message, length):
        outcome = scan_object(&template.keys, message, length, names, records, max_depth)
    else:
        outcome = scan_message(message, length, names, records, max_depth)
    if outcome == WHOLE:
        note_miss(template, message, end, records.items + first, records.count - first)
    return outcome


cdef Cursor past_fitting(Template* template, Cursor start, Cursor end, Cursor readable) noexcept nogil:
    """Find where a message that fits the template ends, or BAD. It gives up soon after `end`.

    Positions are offsets in the window here, because each step waits for the one before, and those are quickest.
    """
    cdef Window* window = &template.window
    cdef Piece* piece = template.pieces
    cdef Piece* beyond = piece + template.piece_count
    begin_message(window, start, readable)
    cdef Cursor text = window.start, at
    cdef size_t offset = start - text, mapped = window.end - text, after
    template.saw_escape = False
    while True:
        if unlikely(offset + MAX_PIECE > mapped):
            if text + offset >= end or not move_window(window, text + offset, readable, template.is_json):
                return BAD
            text, offset, mapped = window.start, 0, window.end - window.start
        if unlikely(~equal_bits(text + offset, piece.text) & piece.mask != 0):
            # The search for the value's end may have stopped at a harmless byte, or at the window's end.
            at = past_plain_xml(text + offset, readable, piece.text[0]) if piece.gap == XML_VALUE else text + offset
            if at == text + offset:
                return BAD
            offset = at - text
            continue
        piece.found = text + offset
        prefetch(piece.found + MAX_WINDOW)  # so that making the next bitmaps need not wait for memory
        offset += piece.length
        piece += 1
        if piece == beyond:
            return text + offset
        if piece.gap == XML_VALUE:
            offset = next_stop(window, offset)
        elif piece.gap == JSON_VALUE:
            after = past_plain_json(window, text, offset, mapped) if likely(offset + LONGEST_WORD < mapped) else 0
            if unlikely(after == 0):
                at = past_scalar(text + offset, end, &template.saw_escape) if text + offset < end else BAD
                if at == BAD:
                    return BAD
                after = at - text
            offset = after


cdef inline Cursor past_plain_xml(Cursor at, Cursor end, uint8_t closer) noexcept nogil:
    """Skip the plain part of a value that "<" or a quote will close. It may stop within WIDTH bytes of `end`."""
    cdef size_t run = WIDTH
    while run == WIDTH and end - at >= WIDTH:
        run = plain_text(at) if closer == c'<' else plain_value(at, closer)
        at += run
    return at


cdef inline size_t past_plain_json(const Window* window, Cursor text, size_t start, size_t mapped) noexcept nogil:
    """Skip an ASCII string without escapes, a short number without an exponent, true, false or null.

    Return 0 for any other value, valid or not, and for one that does not end inside the window.
    """
    cdef size_t closing
    if text[start] == c'"':
        closing = next_stop(window, start + 1)
        if unlikely(closing >= mapped or text[closing] != c'"'):
            return 0
        return closing + 1
    if text[start] <= c'9':
        return past_plain_number(window, text, start, mapped)
    if memcmp(text + start, b"null", 4) == 0 or memcmp(text + start, b"true", 4) == 0:
        return start + 4
    return start + 5 if memcmp(text + start, b"false", 5) == 0 else 0


cdef inline size_t past_plain_number(const Window* window, Cursor text, size_t start, size_t mapped) noexcept nogil:
    cdef uint64_t others = bits_from(window.non_digits, start) & ~1ULL | 3ULL << BITS_AT_ONCE
    cdef size_t after = start + <uint32_t>lowest_bit(others), first = start, point
    if unlikely(<uint8_t>(text[start] - c'1') >= 9):  # a sign, a zero, or no number at all
        first += text[start] == c'-'
        if not is_digit(text[first]) or (text[first] == c'0' and after > first + 1):
            return 0
    if unlikely(after >= mapped):
        return 0
    if text[after] == c'.':
        point, after = after, start + <uint32_t>lowest_bit(others & (others - 1))
        if unlikely(after == point + 1 or after >= mapped):
            return 0
    if unlikely(after - start >= BITS_AT_ONCE or text[after] | 0x20 == c'e'):
        return 0
    return after


cdef inline bint take_records(Template* template, Cursor message, Records* records) noexcept nogil:
    """Append the records of the message that has just fitted. Return False if memory has run out."""
    cdef size_t count = template.slot_count, capacity = 2 * records.capacity + MAX_RECORDS
    cdef const Slot* slot = template.slots
    cdef Record* record
    if unlikely(records.capacity - records.count < count):
        record = <Record*>realloc(records.items, capacity * sizeof(Record))
        if record == NULL:
            return False
        records.items, records.capacity = record, capacity
    record = records.items + records.count
    while slot < template.slots + count:
        record[0] = slot.record
        record.start = slot.record.start + (slot.start_piece.found - message)
        record.end = slot.record.end + (slot.end_piece.found - message)
        if slot.is_json_value:
            fit_to_type(record, message, template.saw_escape)
        record, slot = record + 1, slot + 1
    records.count += count
    if template.credit < MAX_CREDIT:
        template.credit += 1
    else:
        template.wait = template.next_wait = FIRST_WAIT
    return True


cdef inline void fit_to_type(Record* record, Cursor message, bint saw_escape) noexcept nogil:
    """Change the record of a whole JSON value to what the scanner makes for a value of that type."""
    if message[record.start] == c'"':
        record.start, record.end, record.flags = record.start + 1, record.end - 1, record.flags | STRING
        if saw_escape and memchr(message + record.start, c'\\', record.end - record.start):
            record.flags |= ENCODED
    elif message[record.start] == c'n':
        record.start = record.end


cdef void note_miss(Template* template, Cursor start, Cursor end, const Record* records, size_t count) noexcept nogil:
    """Note a message that did not fit, and now and then make it the new model."""
    if template.credit >= 0:
        template.credit -= 1
        return
    template.wait -= 1
    if template.wait:
        return
    template.wait = template.next_wait = min(2 * template.next_wait, <uint32_t>MAX_WAIT)
    if make_template(template, start, end, records, count):
        template.credit = 1
        close_window(&template.window, start)
