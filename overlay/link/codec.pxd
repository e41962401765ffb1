cimport cython


@cython.locals(packer=EnvelopePacker, pieces=list)
cpdef list encode(frame, capabilities=*)


@cython.final
cdef class EnvelopePacker:
    cdef list large
    cdef bint _peer_reads_packed


@cython.final
cdef class LinkFrameReader:
    cdef object _decoder, _max_size
    cdef bytearray _buffer
    cdef bint _from_root

    cdef _decode(self, body, checksum)


cdef _read_envelope(value, bint from_root)
cdef _packed(value)
