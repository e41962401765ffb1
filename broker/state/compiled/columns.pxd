from libc.stdint cimport uint8_t, uint32_t

cdef struct Span:
    const uint8_t* start
    size_t length


cdef class ColumnReader:
    cdef const uint8_t[::1] data
    cdef const uint32_t[::1] bounds
    cdef const uint8_t* base  # NULL if the column is absent
    cdef const uint32_t* edges


cdef object column_of(const Span* items, size_t count, size_t stride)
cdef object with_headers(object messages, const Span* items, size_t count, size_t stride)


cdef inline Span item_of(ColumnReader column, size_t index) noexcept:
    if column.base == NULL:
        return Span(<const uint8_t*>"", 0)
    return Span(column.base + column.edges[2 * index], column.edges[2 * index + 1] - column.edges[2 * index])
