from libc.stdint cimport uint8_t

from ..lexical cimport Cursor

# Both write UTF-8, and return where that ends. It is no longer than the span, which has passed the scanner.

# The inside of a string, with its escapes resolved.
cdef uint8_t* put_string(uint8_t* out, Cursor at, Cursor end) noexcept nogil

# All the values in an object, without its keys. With `separate`, a line feed stands between them.
cdef uint8_t* put_values(uint8_t* out, Cursor at, Cursor end, bint separate) noexcept nogil
