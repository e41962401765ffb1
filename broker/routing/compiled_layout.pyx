# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Fills in layouts, with no Python object for each message. `layout.py` has the twins, and describes them."""

cimport cython
from cpython cimport array
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from seshat.filters.batch cimport Batch
from seshat.filters.scan.json.tokens cimport is_json
from seshat.overlay.envelope cimport Envelope

import array

cdef enum:  # as in `Slot`
    MESSAGE, SIZE, POSITION, TOPIC, NAMES, CONTENT_TYPE

cdef array.array NUMBERS = array.array("I")
cdef uint32_t ONLY_HIT = 0


def merge(list hits not None):
    # A counting sort of all the matches, by the index of their message.
    cdef array.array own
    cdef uint32_t index, lowest = 0xFFFFFFFFU, highest = 0, total = 0, count
    cdef Py_ssize_t number, rows = 0
    for _, _, own in hits:
        lowest, highest = min(lowest, own.data.as_uints[0]), max(highest, own.data.as_uints[len(own) - 1])
        total += len(own)
    cdef array.array counts = array.clone(NUMBERS, highest - lowest + 1, True)
    cdef uint32_t* places = counts.data.as_uints
    for _, _, own in hits:
        for index in own.data.as_uints[:len(own)]:
            rows += places[index - lowest] == 0
            places[index - lowest] += 1

    cdef array.array indices = array.clone(NUMBERS, rows, False), ends = array.clone(NUMBERS, rows, False)
    cdef array.array numbers = array.clone(NUMBERS, total, False)
    rows = total = 0
    for index in range(highest - lowest + 1):
        count = places[index]
        if count:
            places[index] = total
            total += count
            indices.data.as_uints[rows], ends.data.as_uints[rows] = lowest + index, total
            rows += 1
    for number in range(len(hits)):
        own = hits[number][2]
        for index in own.data.as_uints[:len(own)]:
            numbers.data.as_uints[places[index - lowest]] = number
            places[index - lowest] += 1
    return indices, (ends, numbers)


def size_of(array.array bounds not None, array.array indices not None):
    cdef size_t total = 0, index, count = len(bounds) // 2
    for index in indices.data.as_uints[:len(indices)]:
        if index >= count:
            raise IndexError(index)
        total += bounds.data.as_uints[2 * index + 1] - bounds.data.as_uints[2 * index]
    return total


def fill(tuple layouts not None, Envelope envelope not None, list hits not None, array.array indices not None,
         tuple by_message, Py_ssize_t start, Py_ssize_t stop):
    cdef Writer writer = Writer.__new__(Writer)
    cdef bytes filled
    if not 0 <= start <= stop <= len(indices):
        raise IndexError(stop)
    cdef Batch batch = envelope.batch
    writer.layouts, writer.envelope, writer.hits, writer.indices = layouts, envelope, hits, indices
    writer.bounds, writer.headers = batch.bounds, batch.headers
    if writer.headers is not None:
        writer.written_headers = {}
    if by_message is not None:
        writer.ends, writer.numbers = by_message
    PyObject_GetBuffer(batch.data, &writer.data, PyBUF_SIMPLE)
    try:
        writer.write_rows(start, stop)
        filled = PyBytes_FromStringAndSize(NULL, writer.size)
        writer.out, writer.size = PyBytes_AS_STRING(filled), 0
        writer.write_rows(start, stop)
    finally:
        PyBuffer_Release(&writer.data)
    return filled


@cython.final
@cython.no_gc
@cython.freelist(1)
cdef class Writer:
    """One call of `fill`. It goes over the messages twice: without `out` to learn the size, then to write."""

    cdef tuple layouts
    cdef Envelope envelope
    cdef list hits
    cdef array.array bounds, indices, ends, numbers
    cdef Py_buffer data
    cdef object headers
    cdef dict written_headers  # by the part and the message's index, so that both passes write the same
    cdef char* out
    cdef Py_ssize_t size

    cdef int write_rows(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef const uint32_t* numbers = &ONLY_HIT
        cdef Py_ssize_t row, at, first, count = 1
        cdef size_t index
        for row in range(start, stop):
            index = self.indices.data.as_uints[row]
            if self.ends is not None:
                first = self.ends.data.as_uints[row - 1] if row else 0
                numbers, count = self.numbers.data.as_uints + first, self.ends.data.as_uints[row] - first
            if len(self.layouts) == 1:
                self.write_message(self.layouts[0], index, numbers, count)
            else:
                for at in range(count):
                    with cython.boundscheck(True):
                        self.write_message(self.layouts[numbers[at]], index, numbers + at, 1)
        return 0

    cdef int write_message(self, tuple layout, size_t index, const uint32_t* numbers, Py_ssize_t count) except -1:
        cdef Py_ssize_t at
        cdef int slot
        if index >= <size_t>len(self.bounds) // 2:
            raise IndexError(index)
        cdef uint32_t begin = self.bounds.data.as_uints[2 * index], end = self.bounds.data.as_uints[2 * index + 1]
        if not begin <= end <= self.data.len:
            raise ValueError("a message lies outside its batch")
        for part in layout:
            if type(part) is bytes:
                self.put(PyBytes_AS_STRING(part), PyBytes_GET_SIZE(part))
                continue
            if type(part) is str:
                self.put_item(self.envelope.columns[part], index)
                continue
            if not isinstance(part, int):
                if self.headers is not None:
                    self.put_headers(part, index)
                continue
            slot = part
            if slot == MESSAGE:
                self.put(<const char*>self.data.buf + begin, end - begin)
            elif slot == SIZE:
                self.put_number(end - begin)
            elif slot == POSITION:
                self.put_number(self.envelope.position_at(index))
            elif slot == TOPIC:
                self.put_text(self.envelope.topic)
            elif slot == CONTENT_TYPE and is_json(<const uint8_t*>self.data.buf + begin, end - begin):
                self.put("application/json", 16)
            elif slot == CONTENT_TYPE:
                self.put("application/xml", 15)
            elif slot == NAMES:
                for at in range(count):
                    self.put(",", at > 0)
                    self.put_text((<tuple>self.hits[numbers[at]])[1])
        return 0

    cdef int put_headers(self, write, size_t index) except -1:
        cdef bytes written = self.written_headers.get(key := (write, index))
        if written is None:
            encoded = self.headers[index]
            written = self.written_headers[key] = write(encoded) if encoded else b""
        self.put(written, len(written))
        return 0

    cdef int put_item(self, column, size_t index) except -1:
        cdef array.array bounds = column.bounds
        cdef Py_buffer data
        if index >= <size_t>len(bounds) // 2:
            raise IndexError(index)
        cdef uint32_t begin = bounds.data.as_uints[2 * index], end = bounds.data.as_uints[2 * index + 1]
        PyObject_GetBuffer(column.data, &data, PyBUF_SIMPLE)
        try:
            if not begin <= end <= data.len:
                raise ValueError("an item lies outside its column")
            self.put(<const char*>data.buf + begin, end - begin)
        finally:
            PyBuffer_Release(&data)
        return 0

    cdef inline void put(self, const char* text, Py_ssize_t length) noexcept:
        if self.out:
            memcpy(self.out + self.size, text, length)
        self.size += length

    cdef int put_text(self, str text) except -1:
        cdef Py_ssize_t length
        cdef const char* encoded = PyUnicode_AsUTF8AndSize(text, &length)
        self.put(encoded, length)
        return 0

    cdef void put_number(self, uint64_t number) noexcept:
        cdef char[20] digits
        cdef int at = 20
        while number or at == 20:
            at -= 1
            digits[at] = c'0' + number % 10
            number //= 10
        self.put(&digits[at], 20 - at)
