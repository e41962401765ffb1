# Chooses the scanner for a message, by its first sign and its encoding.
#
# Each function returns what the one of a similar name in scanner.pxd or templates.pxd does. If that is WHOLE, the
# records count from the converter's `text`, which is the message itself unless that needed a copy.

from .json.scanner cimport scan_object
from .json.tokens cimport is_json
from .lexical cimport Cursor, likely
from .names cimport NameTable
from .prolog cimport is_ascii
from .records cimport Records
from .scanner cimport DOUBTFUL, UNFINISHED, WHOLE, Outcome, scan_message
from .templates cimport Template, scan_message_in_run, scan_next_in_run
from .transcoding cimport PADDING, Converter, copy_declared, copy_utf16, expects_copy, reuse_copies, scan_next_copy
from .windows cimport close_window


cdef inline Outcome scan_plain(
    Cursor message, size_t length, const NameTable* names, Records* records, int max_depth
) noexcept nogil:
    """For a message that is known to be UTF-8."""
    if is_json(message, length):
        return scan_object(NULL, message, length, names, records, max_depth)
    return scan_message(message, length, names, records, max_depth)


cdef inline Outcome scan_any(
    Converter* converter, Cursor message, size_t length, const NameTable* names, Records* records, int max_depth
) noexcept nogil:
    """A copy that this makes overwrites the one before. It alone reads UTF-16, which a batch never holds."""
    cdef Cursor end = message + length
    converter.text, converter.length = message, length
    if likely(not expects_copy(converter, message, end)):
        if likely(scan_plain(message, length, names, records, max_depth) == WHOLE):
            return WHOLE
    reuse_copies(converter)
    if not (copy_declared(converter, message, end) or copy_utf16(converter, message, end)):
        return DOUBTFUL
    return scan_message(converter.text, converter.length, names, records, max_depth)


cdef inline Outcome scan_any_in_run(
    Converter* converter, Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil:
    converter.text, converter.length = message, length
    if likely(not expects_copy(converter, message, message + length)):
        if likely(scan_message_in_run(template, message, length, readable, max_depth, names, records) == WHOLE):
            return WHOLE
    if not copy_declared(converter, message, message + length):
        return DOUBTFUL
    close_window(&template.window, converter.text)  # the copy may lie where an earlier one did
    readable = converter.text + converter.length + PADDING
    return scan_message_in_run(template, converter.text, converter.length, readable, max_depth, names, records)


cdef inline Outcome scan_any_next_in_run(
    Converter* converter, Template* template, Cursor start, Cursor end, int max_depth,
    const NameTable* names, Records* records, Cursor* after,
) noexcept nogil:
    cdef size_t first = records.count
    cdef Outcome outcome = DOUBTFUL
    if start[0] == c'{' or likely(not expects_copy(converter, start, end)):
        outcome = scan_next_in_run(template, start, end, max_depth, names, records, after)
    if likely(outcome == WHOLE and (not converter.inherited or is_ascii(start, after[0]))):
        converter.text, converter.length = start, after[0] - start
        return WHOLE
    if outcome == UNFINISHED:
        return UNFINISHED
    records.count = first
    return scan_next_copy(converter, template, start, end, max_depth, names, records, after)
