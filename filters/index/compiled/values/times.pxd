from libc.stdint cimport int64_t

from ....scan.lexical cimport Cursor
from .quantity cimport Moment

cdef int64_t UNIX_EPOCH

# False for text that Python must read. Otherwise each part of the moment is EXACT or UNREADABLE.
cdef bint read_moment(Cursor at, Cursor end, bint day_first, Moment* moment) noexcept nogil
