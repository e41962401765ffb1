# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""A value as a number or a time, converted once: in compiled code where that is certain, else by Python."""

from ..support.memory cimport allot
from .message cimport HAS_MOMENT, Text, Value, python_value, text_of
from .numbers cimport read_boolean, read_number
from .quantity cimport BOOLEAN, DATE, DOUBTFUL, EXACT, INSTANT, TIME, Moment, from_python
from .times cimport read_moment

from ... import quantities


cdef int read_quantity(Message* message, uint32_t record, int kind, Quantity* quantity) except -1 nogil:
    cdef Value* value = &message.values[record]
    cdef const Text* text = text_of(message, record)
    if kind == NUMBER:
        value.number = read_number(text.start, text.start + text.length)
        if value.number.state == DOUBTFUL:
            ask(message, record, NUMBER, &value.number)
        value.known |= HAS_NUMBER
        quantity[0] = value.number
    elif kind == BOOLEAN:
        quantity[0] = read_boolean(text.start, text.start + text.length)
    else:
        if not value.known & HAS_MOMENT:
            value.moment = new_moment(message, record, text)
            value.known |= HAS_MOMENT
        quantity[0] = value.moment.date if kind == DATE else value.moment.time if kind == TIME else value.moment.instant
    return 0


cdef Moment* new_moment(Message* message, uint32_t record, const Text* text) except NULL nogil:
    cdef Moment* moment = <Moment*>allot(&message.arena, sizeof(Moment))
    if not read_moment(text.start, text.start + text.length, message.day_first, moment):
        with gil:
            ask(message, record, DATE, &moment.date)
            ask(message, record, TIME, &moment.time)
            ask(message, record, INSTANT, &moment.instant)
    return moment


cdef int ask(Message* message, uint32_t record, int kind, Quantity* quantity) except -1 with gil:
    quantity[0] = from_python(quantities.read_quantity(python_value(message, record), kind))
    return 0


def read_alone(bytes text not None, int kind, bint day_first):
    """What compiled code makes of trimmed text, to compare with Python: NotImplemented if it would ask."""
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
