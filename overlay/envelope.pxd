cimport cython

from seshat.filters.batch cimport Batch


@cython.final
cdef class Envelope:
    cdef public str topic
    cdef public Batch batch
    cdef public object positions, time, columns, ticket, duplicates, unique_keys, refusal, state_copy

    cpdef assign(self, first, time)


@cython.locals(edges=list)
cdef _check_bounds(Batch batch, Py_ssize_t count)
cdef _little_endian(numbers)
cdef tuple _packed_batch(Batch batch)
cdef Batch _unpacked_batch(data, bounds)
