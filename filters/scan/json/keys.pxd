from libc.stdint cimport uint8_t

from ..lexical cimport Cursor

cdef enum:
    MAX_KEY = 4096  # bytes: more than any name that is made from a key
    MAX_NAMES = 128  # more than any key has, as only its start counts
    MAX_PLAIN_KEY = 128  # bytes: a longer key may have to be cut, so it is not taken as it stands

# Writes the names that a checked key stands for, with a dot between them and "@" before an attribute.
# Returns their length, which is at least 1.
cdef size_t spell_key(Cursor key, Cursor end, bint escaped, uint8_t* out) noexcept nogil
