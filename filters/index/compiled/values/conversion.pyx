# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Reads a value as a number, a Boolean or a time, as quantities.py does. Unusual text is left to Python."""

from libc.math cimport llrint
from libc.stdint cimport int64_t, uint64_t

from ....scan.lexical cimport Cursor
from ....scan.prolog cimport spells
from ..support.bits cimport is_digit
from ..support.memory cimport arena_alloc
from .message cimport HAS_MOMENT, Text, Value, now_of, python_value, text_of
from .quantity cimport BOOLEAN, DATE, DOUBTFUL, EXACT, FROM_NOW, INSTANT, ROUGH, TIME, Moment, from_python
from .times cimport UNIX_EPOCH, read_moment

from ... import quantities

cdef enum:  # as in quantities.py
    DIGITS = 19
    MAX_EXPONENT = 1000

cdef uint64_t[DIGITS + 1] TENS = [10 ** <object>power for power in range(DIGITS + 1)]

cdef struct Digits:
    uint64_t leading
    int count  # in `leading`, from the first that is not 0
    int64_t scale  # the power of ten that `leading` is multiplied by
    bint cut  # a digit other than 0 did not fit


cdef int read_quantity(LoadedMessage* message, uint32_t record, int kind, Quantity* quantity) except -1 nogil:
    cdef Value* value = &message.values[record]
    cdef const Text* text = text_of(message, record)
    if kind == NUMBER:
        value.number = read_number(text.start, text.start + text.length)
        if value.number.state == DOUBTFUL:
            call_python(message, record, NUMBER, &value.number)
        value.known |= HAS_NUMBER
        quantity[0] = value.number
    elif kind == BOOLEAN:
        quantity[0] = read_boolean(text.start, text.start + text.length)
    else:
        if not value.known & HAS_MOMENT:
            value.moment = new_moment(message, record, text)
            value.known |= HAS_MOMENT
        quantity[0] = value.moment.date if kind == DATE else value.moment.time if kind == TIME else value.moment.instant
        if kind == FROM_NOW and quantity.state != UNREADABLE:
            subtract_time(quantity, now_of(message))
    return 0


cdef void subtract_time(Quantity* instant, double unix_time) noexcept nogil:
    """Does what `since` in values/times.py does."""
    cdef int64_t microseconds = llrint(unix_time * 1e6) + UNIX_EPOCH * 1_000_000
    cdef uint64_t fraction = microseconds % 1_000_000 * TENS[DIGITS - 6]
    instant.major -= microseconds // 1_000_000 + (instant.minor < fraction)
    instant.minor += (TENS[DIGITS] if instant.minor < fraction else 0) - fraction


cdef Moment* new_moment(LoadedMessage* message, uint32_t record, const Text* text) except NULL nogil:
    cdef Moment* moment = <Moment*>arena_alloc(&message.arena, sizeof(Moment))
    if not read_moment(text.start, text.start + text.length, message.day_first, moment):
        with gil:
            call_python(message, record, DATE, &moment.date)
            call_python(message, record, TIME, &moment.time)
            call_python(message, record, INSTANT, &moment.instant)
    return moment


cdef int call_python(LoadedMessage* message, uint32_t record, int kind, Quantity* quantity) except -1 with gil:
    quantity[0] = from_python(quantities.read_quantity(python_value(message, record), kind))
    return 0


cdef Quantity read_number(Cursor at, Cursor end) noexcept nogil:
    cdef bint negative = at < end and at[0] == c'-'
    at += at < end and (negative or at[0] == c'+')
    if end - at > 2 and at[0] == c'0' and at[1] | 0x20 == c'x':
        return read_hexadecimal(at + 2, end, negative)
    cdef Digits digits = Digits(0, 0, 0, False)
    cdef Cursor start = at
    at = past_digits(at, end, &digits, False)
    if at < end and at[0] == c'.':
        start += 1
        at = past_digits(at + 1, end, &digits, True)
    if at == start:
        return Quantity(0, 0, UNREADABLE)
    return finish(&digits, negative) if at == end else read_exponent(at, end, &digits, negative)


cdef inline Cursor past_digits(Cursor at, Cursor end, Digits* digits, bint fraction) noexcept nogil:
    while at < end and is_digit(at[0]):
        if digits.count < DIGITS:
            digits.leading = digits.leading * 10 + (at[0] - c'0')
            digits.count += digits.leading != 0
            digits.scale -= fraction
        else:
            digits.cut |= at[0] != c'0'
            digits.scale += not fraction
        at += 1
    return at


cdef Quantity read_exponent(Cursor at, Cursor end, Digits* digits, bint negative) noexcept nogil:
    if end - at < 2 or at[0] | 0x20 != c'e':
        return Quantity(0, 0, UNREADABLE)
    cdef bint down = at[1] == c'-'
    cdef int64_t exponent = 0
    cdef Cursor start = at + 1 + (down or at[1] == c'+')
    at = start
    while at < end and is_digit(at[0]):
        exponent = min(exponent * 10 + (at[0] - c'0'), <int64_t>1 << 40)  # beyond any text's digits
        at += 1
    if at == start or at < end:
        return Quantity(0, 0, UNREADABLE)
    digits.scale += -exponent if down else exponent
    return finish(digits, negative)


cdef Quantity read_hexadecimal(Cursor at, Cursor end, bint negative) noexcept nogil:
    cdef Digits digits = Digits(0, 0, 0, False)
    while at < end:
        if not (is_digit(at[0]) or c'a' <= at[0] | 0x20 <= c'f'):
            return Quantity(0, 0, UNREADABLE)
        if digits.leading >> 60:
            return Quantity(0, 0, DOUBTFUL)
        digits.leading = digits.leading << 4 | (at[0] & 15) + (0 if is_digit(at[0]) else 9)
        at += 1
    if digits.leading >= TENS[DIGITS]:
        digits = Digits(digits.leading // 10, 0, 1, digits.leading % 10 != 0)
    while digits.leading >= TENS[digits.count]:
        digits.count += 1
    return finish(&digits, negative)


cdef inline Quantity finish(const Digits* digits, bint negative) noexcept nogil:
    cdef int64_t power = digits.count + digits.scale - 1, sign = -1 if negative else 1
    if digits.count == 0:
        return Quantity(0, 0, EXACT)
    if power >= MAX_EXPONENT or power < -MAX_EXPONENT:
        return Quantity(sign * (2 * MAX_EXPONENT + 2 if power > 0 else 1), 0, ROUGH)
    return Quantity(
        sign * (power + MAX_EXPONENT + 2),
        <uint64_t>sign * digits.leading * TENS[DIGITS - digits.count],
        ROUGH if digits.cut else EXACT,
    )


cdef Quantity read_boolean(Cursor at, Cursor end) noexcept nogil:
    if spells(at, end, "true") or spells(at, end, "1"):
        return Quantity(1, 0, EXACT)
    return Quantity(0, 0, EXACT if spells(at, end, "false") or spells(at, end, "0") else UNREADABLE)


def read_alone(bytes text not None, int kind, bint day_first):
    """Reads trimmed text in compiled code alone, for tests. Returns NotImplemented if it would ask Python."""
    cdef const unsigned char* start = text
    cdef Quantity quantity
    cdef Moment moment
    if kind == NUMBER or kind == BOOLEAN:
        quantity = read_number(start, start + len(text)) if kind == NUMBER else read_boolean(start, start + len(text))
    elif read_moment(start, start + len(text), day_first, &moment):
        quantity = moment.date if kind == DATE else moment.time if kind == TIME else moment.instant
    else:
        return NotImplemented
    if quantity.state == DOUBTFUL:
        return NotImplemented
    return quantities.Quantity(quantity.major, quantity.minor, quantity.state == EXACT) if quantity.state else None
