from libc.stdint cimport uint32_t

from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED
from .message cimport HAS_NUMBER, LoadedMessage, Text, text_of
from .quantity cimport NUMBER, TEXT, UNREADABLE, Quantity

cdef int read_quantity(LoadedMessage* message, uint32_t record, int kind, Quantity* quantity) except -1 nogil


cdef inline int quantity_of(LoadedMessage* message, uint32_t record, int kind, Quantity* quantity) except -1 nogil:
    """Reads the value as any LiteralKind but text. The result is never DOUBTFUL."""
    if kind != NUMBER or not message.values[record].known & HAS_NUMBER:
        return read_quantity(message, record, kind, quantity)
    quantity[0] = message.values[record].number
    return 0


cdef inline bint label_of_value(LoadedMessage* message, uint32_t record, int kind, uint32_t* label) except -1 nogil:
    """Sets the hash that an equal literal of this kind has. False if the value cannot be read as one."""
    cdef const Text* text
    cdef Quantity quantity
    if kind == TEXT:
        text = text_of(message, record)
        label[0] = hash_bytes(text.start, text.length, SEED)
        return True
    quantity_of(message, record, kind, &quantity)
    label[0] = hash_pair(quantity.major, quantity.minor, SEED)
    return quantity.state != UNREADABLE
