# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Reads the items of a batch as spans of memory, and makes a batch of such spans."""

from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport UINT32_MAX
from libc.string cimport memcpy

from .key_map cimport prefetch_bytes

import msgspec

from seshat.filters.batch import Batch

cdef enum:
    AHEAD = 4  # items

cdef array.array BOUNDS = array.array("I")


cdef class ColumnReader:
    """A batch of `count` items, which it keeps alive. With None for the batch, each item is empty."""

    def __cinit__(self, batch, size_t count):
        cdef size_t index
        if batch is None or not count:
            return
        self.data, self.bounds = batch.data, batch.bounds
        if <size_t>self.bounds.shape[0] != 2 * count:
            raise ValueError("the columns differ in length")
        for index in range(count):
            if not self.bounds[2 * index] <= self.bounds[2 * index + 1] <= <size_t>self.data.shape[0]:
                raise ValueError("an item lies outside its column")
        if self.data.shape[0]:
            self.base, self.edges = &self.data[0], &self.bounds[0]


cdef inline const Span* nth(const Span* items, size_t index, size_t stride) noexcept:
    return <const Span*>(<const char*>items + index * stride)


cdef size_t total_length(const Span* items, size_t count, size_t stride) noexcept:
    cdef size_t index, total = 0
    for index in range(count):
        total += nth(items, index, stride).length
    return total


cdef object column_of(const Span* items, size_t count, size_t stride):
    """Copies spans, which lie `stride` bytes apart in an array of structs, into a batch."""
    cdef size_t index, at = 0, total = total_length(items, count, stride)
    if total > UINT32_MAX:
        raise OverflowError("a batch cannot hold so much")
    cdef bytes data = PyBytes_FromStringAndSize(NULL, total)
    cdef array.array bounds = array.clone(BOUNDS, 2 * count, False)
    cdef const Span* item
    for index in range(count):
        if index + AHEAD < count:
            item = nth(items, index + AHEAD, stride)
            prefetch_bytes(item.start, min(item.length, 1024))
        item = nth(items, index, stride)
        memcpy(PyBytes_AS_STRING(data) + at, item.start, item.length)
        bounds.data.as_uints[2 * index] = at
        at += item.length
        bounds.data.as_uints[2 * index + 1] = at
    return Batch(data, bounds)


cdef object with_headers(object messages, const Span* items, size_t count, size_t stride):
    if total_length(items, count, stride):
        messages.headers = column_of(items, count, stride)
    return messages


def json_keys(list parts not None):
    cdef size_t count = len(parts[0]), index, at = 0, room = count
    cdef list readers = [ColumnReader(part, count) for part in parts], missing = []
    cdef ColumnReader reader
    cdef Span text
    for part in parts:
        if len(part) != count:
            raise ValueError("the columns differ in length")
        room += (6 if needs_escapes(part.data) else 1) * part.size + 3 * count
    if room > UINT32_MAX:
        raise OverflowError("a batch cannot hold so much")
    cdef bytearray data = bytearray(room)
    cdef char* out = data
    cdef array.array bounds = array.clone(BOUNDS, 2 * count, False)
    for index in range(count):
        bounds.data.as_uints[2 * index] = at
        for reader in readers:
            text = item_of(reader, index)
            if not text.length:
                at = bounds.data.as_uints[2 * index]
                missing.append(index)
                break
            out[at] = c'[' if at == bounds.data.as_uints[2 * index] else c','
            at += 1 + write_string(text, out + at + 1)
        else:
            out[at] = c']'
            at += 1
        bounds.data.as_uints[2 * index + 1] = at
    return Batch(out[:at], bounds), missing


cdef bint needs_escapes(const uint8_t[::1] text) noexcept:
    return text.shape[0] and has_special(Span(&text[0], text.shape[0]))


cdef inline bint has_special(Span text) noexcept:
    cdef size_t at
    cdef uint8_t found = 0
    for at in range(text.length):
        found |= (text.start[at] < 0x20) | (text.start[at] == c'"') | (text.start[at] == c'\\')
    return found


cdef Py_ssize_t write_string(Span text, char* out) except -1:
    """Writes a JSON string, and returns its length."""
    cdef bytes escaped
    if has_special(text):
        escaped = msgspec.json.encode(text.start[:text.length].decode())
        memcpy(out, <const char*>escaped, len(escaped))
        return len(escaped)
    out[0] = out[text.length + 1] = c'"'
    memcpy(out + 1, text.start, text.length)
    return text.length + 2
