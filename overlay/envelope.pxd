cimport cython

from seshat.filters.batch cimport Batch


@cython.final
cdef class Envelope:
    cdef public str topic
    cdef public Batch batch
    cdef public object positions, time, columns, ticket, duplicates, unique_keys, refusal, state_copy
