# Chooses the scanner for a message, by its first sign. Each function answers as its namesake for XML does.

from .json.scanner cimport scan_next_object, scan_object
from .json.tokens cimport is_json
from .lexical cimport Cursor
from .names cimport NameTable
from .records cimport Records
from .scanner cimport Outcome, scan_message
from .templates cimport Template, scan_message_in_run, scan_next_in_run


cdef inline Outcome scan_any(
    Cursor message, size_t length, const NameTable* names, Records* records, int max_depth
) noexcept nogil:
    if is_json(message, length):
        return scan_object(message, length, names, records, max_depth)
    return scan_message(message, length, names, records, max_depth)


cdef inline Outcome scan_any_in_run(
    Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil:
    if is_json(message, length):
        return scan_object(message, length, names, records, max_depth)
    return scan_message_in_run(template, message, length, readable, max_depth, names, records)


cdef inline Outcome scan_any_next_in_run(
    Template* template, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil:
    if start[0] == c'{':
        return scan_next_object(start, end, max_depth, names, records, after)
    return scan_next_in_run(template, start, end, max_depth, names, records, after)
