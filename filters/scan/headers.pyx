"""Records a message's headers as fields. `filters/headers.py` says which names each one answers to."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memchr, memcmp, strlen

from .json.decoding cimport put_string
from .json.tokens cimport find_closing_quote
from .lexical cimport BAD
from .names cimport number_of
from .records cimport ENCODED, HEADER, JSON, STRING, Record, append_record

ctypedef char* Word

cdef enum:
    MAX_NAME = 2048  # bytes as written; no query can name a longer one

cdef Word[3] JMS_HEADERS = [b"correlation-id", b"type", b"priority"]
cdef Word[3] JMS_NAMES = [b"JMSCorrelationID", b"JMSType", b"JMSPriority"]


cdef int add_header_records(
    Cursor headers, size_t length, size_t offset, const NameTable* names, Records* records, size_t first
) except -1 nogil:
    """Append the wanted headers to the message whose records start at `first`. They lie at `offset` in its text."""
    cdef Cursor end = headers + length, at = headers, name, name_end, value
    cdef size_t body_end = records.count
    cdef uint8_t[MAX_NAME + 1] marked  # the name after a "^"
    cdef uint32_t[2] numbers
    cdef uint32_t number
    cdef int index
    cdef Record record
    cdef bint escaped
    marked[0] = c'^'
    while True:
        name = next_string(at, end, &name_end, &escaped)
        value = BAD if name == BAD else next_string(name_end + 1, end, &at, &escaped)
        if value == BAD:
            return 0
        at += 1
        if name_end - name > MAX_NAME:
            continue
        length = put_string(marked + 1, name, name_end) - marked
        record = Record(0, value - headers + offset, at - 1 - headers + offset, 0, 2, HEADER | JSON | STRING)
        record.flags |= ENCODED if escaped else 0
        numbers = [plain_number(names, marked + 1, length - 1), jms_number(names, marked + 1, length - 1)]
        for index in range(2):
            number = numbers[index]
            if number and not has_field(records, first, body_end, number):
                add(records, record, number)
        number = number_of(names, marked, length)
        if number:
            add(records, record, number)


cdef inline Cursor next_string(Cursor at, Cursor end, Cursor* closing, bint* escaped) noexcept nogil:
    """Return where the inside of the next string starts, or BAD if there is none."""
    at = <Cursor>memchr(at, c'"', end - at)
    if at == NULL:
        return BAD
    escaped[0] = False
    closing[0] = find_closing_quote(at + 1, end, escaped)
    return BAD if closing[0] == BAD or closing[0] == end else at + 1


cdef inline bint spells(Cursor name, size_t length, const char* word) noexcept nogil:
    return length == strlen(word) and memcmp(name, word, length) == 0


cdef inline uint32_t plain_number(const NameTable* names, Cursor name, size_t length) noexcept nogil:
    cdef size_t index
    for index in range(3):
        if spells(name, length, JMS_NAMES[index]):
            return 0
    return number_of(names, name, length) if length and name[0] != c'^' else 0


cdef inline uint32_t jms_number(const NameTable* names, Cursor name, size_t length) noexcept nogil:
    cdef size_t index
    for index in range(3):
        if spells(name, length, JMS_HEADERS[index]):
            return number_of(names, <Cursor>JMS_NAMES[index], strlen(JMS_NAMES[index]))
    return 0


cdef inline bint has_field(const Records* records, size_t first, size_t end, uint32_t number) noexcept nogil:
    cdef size_t index
    for index in range(first, end):
        if records.items[index].name == number:
            return True
    return False


cdef inline int add(Records* records, Record record, uint32_t name) except -1 nogil:
    record.name = name
    if not append_record(records, record):
        raise MemoryError
    return 0
