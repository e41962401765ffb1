from ..lexical cimport Cursor
from ..names cimport NameTable
from ..records cimport Records
from ..scanner cimport Outcome
from .known_keys cimport KnownKeys

# Both return what the functions for XML in ../scanner.pxd do, but DOUBTFUL always means that the object is malformed or too deep.
# `known` serves one run of messages with one table of names, and may be NULL.

# The object that starts at `start`, with its "{". Sets `after` to where it ends.
cdef Outcome scan_next_object(
    KnownKeys* known, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil

# One object and nothing else, but for a byte order mark and white space around it.
cdef Outcome scan_object(
    KnownKeys* known, Cursor message, size_t length, const NameTable* names, Records* records, int max_depth
) noexcept nogil
