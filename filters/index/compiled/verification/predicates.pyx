# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Whether one value satisfies a check, or one pair of values a relation."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from ....scan.lexical cimport Cursor
from ..support.bits cimport is_ascii, lower_ascii
from ..values.conversion cimport label_of_value, quantity_of
from ..values.message cimport Text, note_unreadable, scratch, text_of
from ..values.quantity cimport INSTANT, NUMBER, ROUGH, TEXT, TIME, UNREADABLE, Quantity, compare
from ..values.words cimport words_of
from .checks cimport FOLD, NO, ORDERING, UNKNOWN, UNSURE, YES, Op, allows
from .full_text cimport searches
from .globs cimport find_part, fits


cdef int satisfies(Message* message, const Check* check, uint32_t record) except -1 nogil:
    cdef const Text* text
    if check.op == Op.COMPARE:
        return compares(message, check, record)
    if check.op == Op.BETWEEN:
        return lies_between(message, check, record)
    if check.op == Op.ONE_OF:
        return is_one_of(message, check, record)
    if check.op == Op.CONTAINS:
        text = text_of(message, record)
        return find_part(text.start, text.length, check.text, check.count) != NULL
    if check.op == Op.PATTERN:
        return is_like(message, check, text_of(message, record))
    if check.op <= Op.NOT:
        return combines(message, check, record)
    return searches(message, check, words_of(message, record))


cdef int combines(Message* message, const Check* check, uint32_t record) except -1 nogil:
    """None of the parts can be UNKNOWN."""
    cdef int going_on = YES if check.op == Op.ALL else NO, outcome = going_on
    cdef uint32_t index = 0
    while outcome == going_on and index < check.count:
        outcome = satisfies(message, check.parts[index], record)
        index += 1
    return 1 - outcome if check.op == Op.NOT and outcome != UNSURE else outcome


cdef inline int order_of(const Text* text, Cursor other, size_t length) noexcept nogil:
    """UTF-8 sorts as its code points do."""
    cdef int order = memcmp(text.start, other, min(text.length, length))
    return (order > 0) - (order < 0) if order else (text.length > length) - (text.length < length)


cdef inline int judge(const Check* check, const Quantity* one, const Quantity* other) noexcept nogil:
    cdef int order = compare(one, other)
    return UNSURE if order == 0 and (one.state == ROUGH or other.state == ROUGH) else allows(check, order)


cdef inline int compares(Message* message, const Check* check, uint32_t record) except -1 nogil:
    cdef Quantity quantity
    if check.kind == TEXT:
        return allows(check, order_of(text_of(message, record), check.text, check.count))
    quantity_of(message, record, check.kind, &quantity)
    if quantity.state != UNREADABLE:
        return judge(check, &quantity, &check.bound)
    if not check.flags & ORDERING:
        return NO
    note_unreadable(message, record, check.kind)
    return UNKNOWN


cdef int lies_between(Message* message, const Check* check, uint32_t record) except -1 nogil:
    cdef int above = compares(message, check.parts[0], record), below = compares(message, check.parts[1], record)
    return max(above, below) if above >= UNKNOWN or below >= UNKNOWN else above & below


cdef int is_one_of(Message* message, const Check* check, uint32_t record) except -1 nogil:
    """The parts are equalities of one LiteralKind, sorted by label."""
    cdef uint32_t label = 0, low = 0, high = check.count, middle
    cdef int outcome = NO
    if not label_of_value(message, record, check.kind, &label):
        return NO
    while low < high:
        middle = (low + high) // 2
        if check.parts[middle].label < label:
            low = middle + 1
        else:
            high = middle
    while outcome == NO and low < check.count and check.parts[low].label == label:
        outcome = compares(message, check.parts[low], record)
        low += 1
    return outcome


cdef int is_like(Message* message, const Check* pattern, const Text* text) except -1 nogil:
    if not pattern.flags & FOLD:
        return fits(pattern, text.start, text.start + text.length)
    if not is_ascii(text.start, text.length):
        return UNSURE
    cdef uint8_t* small = <uint8_t*>scratch(message, text.length)
    lower_ascii(text.start, text.length, small)
    return fits(pattern, small, small + text.length)


cdef int relates(Message* message, const Check* check, uint32_t left, uint32_t right) except -1 nogil:
    cdef const Text* text = text_of(message, left)
    cdef const Text* other = text_of(message, right)
    if check.op == Op.PAIR_CONTAINS:
        return find_part(text.start, text.length, other.start, other.length) != NULL
    if not check.flags & ORDERING and order_of(text, other.start, other.length) == 0:
        return YES
    cdef int outcome = relates_as(message, check, left, right, NUMBER)
    if outcome == UNKNOWN:
        outcome = relates_as(message, check, left, right, INSTANT)
    if outcome == UNKNOWN:  # one has no date
        outcome = relates_as(message, check, left, right, TIME)
    if outcome != UNKNOWN:
        return outcome
    if not check.flags & ORDERING:
        return NO
    note_unreadable(message, left, TEXT)
    return UNKNOWN


cdef inline int relates_as(
    Message* message, const Check* check, uint32_t left, uint32_t right, int kind
) except -1 nogil:
    cdef Quantity one, other
    quantity_of(message, left, kind, &one)
    if one.state == UNREADABLE:
        return UNKNOWN
    quantity_of(message, right, kind, &other)
    return UNKNOWN if other.state == UNREADABLE else judge(check, &one, &other)
