from .lexical cimport Cursor
from .names cimport NameTable
from .records cimport Records

cdef enum:
    MAX_DEPTH = 256

cdef enum Outcome:
    WHOLE       # well-formed, and its records were appended
    UNFINISHED  # nothing is wrong so far, but the input stops
    DOUBTFUL    # malformed or unusual: lxml decides

# Both leave `records` as it was unless the outcome is WHOLE.

# The message that starts at `start`, with its declaration or its root. Sets `after` to where the root ends.
cdef Outcome scan_next(
    Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil

# One message and nothing else, but for a byte order mark, white space and comments around it.
cdef Outcome scan_message(
    Cursor message, size_t length, const NameTable* names, Records* records, int max_depth=*
) noexcept nogil
