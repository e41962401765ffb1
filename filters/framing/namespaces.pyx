"""Adds to the records of `--split` the namespace declarations that they inherit. splitting.py has the plain twin."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memchr, memset

from ..scan.batch_scan cimport Scanned
from ..scan.lexical cimport BAD, Cursor, equals, is_space, past_name, past_space, put_bytes


cdef inline Cursor next_attribute(Cursor at, Cursor end, ByteSpan* name) noexcept nogil:
    """Skip one attribute of a well-formed tag. Return BAD after the last."""
    at = past_space(at, end)
    if at == end or at[0] == c'>' or at[0] == c'/':
        return BAD
    name.start = at
    while at[0] != c'=' and not is_space(at[0]):
        at += 1
    name.end = at
    at = past_space(past_space(at, end) + 1, end)
    return <Cursor>memchr(at + 1, at[0], end - at - 1) + 1


cdef inline bint has_attribute(Cursor at, Cursor end, ByteSpan wanted, bint as_prefix) noexcept nogil:
    cdef ByteSpan name
    while True:
        at = next_attribute(at, end, &name)
        if at == BAD:
            return False
        if as_prefix:
            name.end = name.start + min(name.end - name.start, wanted.end - wanted.start)
        if equals(name.start, name.end, wanted):
            return True


cdef inline uint8_t* put_inherited(uint8_t* out, ByteSpan declarations, Cursor tag, Cursor end) noexcept nogil:
    """Write the declarations that the tag does not make itself."""
    cdef Cursor at = declarations.start, after
    cdef ByteSpan name = ByteSpan(at + 1, at + 6)  # "xmlns"
    if at == declarations.end or not has_attribute(tag, end, name, True):
        return put_bytes(out, at, declarations.end)
    while at < declarations.end:
        after = next_attribute(at, declarations.end, &name)
        if not has_attribute(tag, end, name, False):
            out = put_bytes(out, at, after)
        at = after
    return out


cdef bytes with_declarations(Scan scan, ByteSpan declarations):
    """Copy the messages with the declarations after each root's name, and point the scan at the copies."""
    cdef size_t room = 0, index, position, growth
    for index in range(scan.count):
        room += scan.messages[index].length + (declarations.end - declarations.start)
    cdef bytes data = PyBytes_FromStringAndSize(NULL, room)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(data)
    cdef uint8_t* copy
    cdef Scanned* message
    cdef Cursor end, tag, local
    with nogil:
        for index in range(scan.count):
            message, copy = &scan.messages[index], out
            end = message.text + message.length
            tag = past_name(message.text + 1, end, &local)
            out = put_bytes(put_inherited(put_bytes(out, message.text, tag), declarations, tag, end), tag, end)
            growth = out - copy - message.length
            for position in range(message.first, message.first + message.count):
                scan.records.items[position].start += growth
                scan.records.items[position].end += growth
            message.text, message.length, message.start, message.end = copy, out - copy, copy, out
    memset(out, c' ', <Cursor>PyBytes_AS_STRING(data) + room - out)
    scan.owners = [data]
    return data
