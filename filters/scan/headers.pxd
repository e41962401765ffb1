from .lexical cimport Cursor
from .names cimport NameTable
from .records cimport Records

cdef int add_header_records(
    Cursor headers, size_t length, size_t offset, const NameTable* names, Records* records, size_t first
) except -1 nogil
