cimport cython

from seshat.filters.batch cimport Batch


@cython.final
cdef class Envelope:
    cdef public str topic
    cdef public Batch batch
    cdef public dict columns
    cdef readonly long long first, last
    cdef readonly bint consecutive
    cdef public object time, ticket, duplicates, unique_keys, refusal, state_copy
    cdef object _positions

    cpdef assign(self, long long first, time)
    cpdef long long position_at(self, Py_ssize_t index)
    cpdef Envelope compact(self)
    cdef _set_positions(self, positions)


@cython.locals(batch=Batch, for_root=bint)
cpdef pack(Envelope envelope, bint for_log)

@cython.locals(envelope=Envelope)
cpdef Envelope unpack(packed, time=*)

@cython.locals(count=Py_ssize_t)
cpdef validate(Envelope envelope, bint numbered)

cdef _validate_batch(Batch batch, Py_ssize_t count)
cdef _check_bounds(Batch batch, Py_ssize_t count)
cpdef from_bytes(code, data)
cdef _little_endian(numbers)
cdef _packed_bounds(Batch batch)
cdef Batch _unpacked_batch(data, bounds)

cdef bint _BIG_ENDIAN
