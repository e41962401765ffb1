cimport cython

from ..envelope cimport Envelope

cdef Py_ssize_t HEADER_SIZE


@cython.locals(packer=EnvelopePacker, pieces=list)
cpdef list encode(frame, capabilities=*)

@cython.locals(envelope=Envelope, packed=list)
cdef _small_page(page)

cdef bytes _header(size, checksum)


@cython.final
cdef class EnvelopePacker:
    cdef list large
    cdef bint _peer_reads_packed


@cython.final
cdef class LinkFrameReader:
    cdef object _decoder
    cdef long long _max_size
    cdef bint _from_root
    cdef bytearray _buffer

    @cython.locals(buffer=bytearray, size=cython.longlong)
    cpdef tuple next_frame(self)

    cdef _decode(self, body, checksum)


cdef _read_page(body)
cdef _read_envelope(packed, bint from_root)
cdef _packed(value)
