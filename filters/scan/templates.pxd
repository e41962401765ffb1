from .lexical cimport Cursor
from .models cimport Template
from .names cimport NameTable
from .records cimport Records
from .scanner cimport Outcome

# A template serves one run of messages, with one of these two functions, one depth and one table of names.

cdef void begin_run(Template* template) noexcept nogil

# As `scan_next`, or for JSON as `scan_next_object`.
cdef Outcome scan_next_in_run(
    Template* template, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil

# As `scan_message`, or for JSON as `scan_object`. The bytes up to `readable` may be looked at, and change nothing.
cdef Outcome scan_message_in_run(
    Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil
