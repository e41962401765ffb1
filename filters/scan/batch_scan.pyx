# cython: boundscheck=False, wraparound=False
"""Scans a whole batch, and keeps the records of its messages."""

from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from .decoding cimport decode
from .formats cimport scan_any, scan_any_in_run, scan_plain
from .headers cimport add_header_records
from .records cimport ALSO_ATTRIBUTE, ATTRIBUTE, ENCODED, append_record
from .scanner cimport MAX_DEPTH, WHOLE
from .templates cimport Template, begin_run
from .transcoding cimport free_copies

import array
from copy import copy

from ..errors import MessageError
from .doctype import expanded_size, without_entities
from .parsers import parser_for

cdef enum:
    MAX_INFLATION = 16  # how many times its own size a message may keep in a scan, once its entities are expanded

cdef Names NO_NAMES = Names()
cdef object EMPTY = MessageError("the message is empty")


cdef class Scan:
    """What one pass over a batch recorded. It keeps alive the bytes that it points into."""

    def __cinit__(self, Names names not None, data, int depth):
        self.names = names
        self.depth = depth
        self.errors = {}
        self.version = names.version
        self.owners = [data]

    def __dealloc__(self):
        free(self.messages)
        free_copies(&self.converter)
        if not self.is_part:
            free(self.records.items)

    cdef bint append(self, Cursor text, size_t length, size_t first) noexcept nogil:
        """Adds the message whose records run from `first` to the last. False if memory has run out."""
        cdef Scanned* grown
        if self.count == self.capacity:
            grown = <Scanned*>realloc(self.messages, (2 * self.capacity + 16) * sizeof(Scanned))
            if grown == NULL:
                return False
            self.messages, self.capacity = grown, 2 * self.capacity + 16
        self.messages[self.count] = Scanned(text, length, self.records.count - first, first, NULL, NULL)
        self.count += 1
        return True

    cdef int stand_in(self, size_t index) except -1:
        """Gives a doubtful message the records of its plain equivalent, if its library finds it well-formed."""
        cdef Scanned* message = &self.messages[index]
        cdef size_t first = self.records.count
        cdef bytes plain = message.text[:message.length]
        try:
            if (expanded_size(plain) or 0) > MAX_INFLATION * len(plain):
                parser_for(plain).check(plain, self.depth)
                self.deferred = self.deferred or {}
                self.deferred[index] = b""
                return 0
            plain = parser_for(plain).stand_in(plain, self.depth)
        except MessageError as error:
            self.errors[index] = copy(error)  # without the traceback, which holds the message
            return 0
        self.owners.append(plain)
        scan_plain(plain, len(plain), &self.names.table, &self.records, MAX_DEPTH)
        message.text, message.length, message.count, message.first = plain, len(plain), self.records.count - first, first
        return 0

    cdef Scan expanded(self, size_t index):
        """Returns a scan of just that message, or None unless it is deferred.

        Entities make such a message so large that a batch of them would not fit in memory all at once.
        """
        if not self.deferred or index not in self.deferred:
            return None
        cdef Scanned* message = &self.messages[index]
        plain, headers = without_entities(message.text[:message.length]), self.deferred[index]
        cdef Scan alone = scan_batch(plain, array.array("I", (0, len(plain))), self.names, self.depth)
        return with_headers(alone, headers, array.array("I", (0, len(headers)))) if headers else alone

    def take(self, const uint32_t[::1] indices):
        """The scan of some of the messages. It shares this one's records."""
        cdef Scan part = Scan(self.names, self, self.depth)
        cdef Py_ssize_t at
        part.version, part.records, part.is_part = self.version, self.records, True
        part.has_headers = self.has_headers
        part.messages = <Scanned*>realloc(NULL, (indices.shape[0] + 1) * sizeof(Scanned))
        if part.messages == NULL:
            raise MemoryError
        for at in range(indices.shape[0]):
            if indices[at] >= self.count:
                raise IndexError(indices[at])
            part.messages[at] = self.messages[indices[at]]
            if part.messages[at].count:
                continue
            if indices[at] in self.errors:
                part.errors[at] = self.errors[indices[at]]
            else:
                part.deferred = part.deferred or {}
                part.deferred[at] = self.deferred[indices[at]]
        part.count = part.capacity = indices.shape[0]
        return part

    def fields(self, size_t index, bint separate=False):
        """List a message's records as (name's number, is an attribute, parent, depth, value)."""
        if index >= self.count:
            raise IndexError(index)
        if (alone := self.expanded(index)) is not None:
            return alone.fields(0, separate)
        cdef Scanned* message = &self.messages[index]
        cdef bytearray out = bytearray(message.length)
        cdef Record record
        fields = []
        for record in self.records.items[message.first:message.first + message.count]:
            if record.flags & ENCODED:
                value = out[:decode(message.text, &record, out, separate)]
            else:
                value = message.text[record.start:record.end]
            is_attribute = bool(record.flags & (ATTRIBUTE | ALSO_ATTRIBUTE))
            fields.append((record.name, is_attribute, record.parent, record.depth, value.decode()))
        return fields


def records_of(batch, Names names not None, int depth=MAX_DEPTH):
    """Return the batch's scan if that is still current, else a new one, which the batch then keeps."""
    cdef Scan scan = batch.scan
    if scan is None or scan.names is not names or scan.version != names.version or scan.depth > depth:
        scan = batch.scan = scan_batch(batch.data, batch.bounds, names, depth)
    if batch.headers is not None and not scan.has_headers:
        scan = batch.scan = with_headers(scan, batch.headers.data, batch.headers.bounds)
    return scan


cdef Scan with_headers(Scan scan, const uint8_t[::1] data, const uint32_t[::1] bounds):
    """Return a scan that has the records of the wanted headers too. The messages are not scanned again.

    All spans of a message count from one text, so a message with such a header is copied together with its headers.
    """
    cdef Scan joined = Scan(scan.names, scan, scan.depth)
    cdef const Scanned* message
    cdef Record record
    cdef size_t index, first, length
    cdef Cursor text, headers
    cdef char* copy
    if <size_t>bounds.shape[0] != 2 * scan.count:
        raise ValueError("the headers do not fit their batch")
    joined.errors, joined.has_headers = scan.errors, True
    joined.deferred = scan.deferred and {at: bytes(data[bounds[2 * at]:bounds[2 * at + 1]]) for at in scan.deferred}
    for index in range(scan.count):
        if not bounds[2 * index] <= bounds[2 * index + 1] <= <size_t>data.shape[0]:
            raise ValueError("headers lie outside their batch")
        message, first = &scan.messages[index], joined.records.count
        text, headers, length = message.text, &data[0] + bounds[2 * index], bounds[2 * index + 1] - bounds[2 * index]
        for record in scan.records.items[message.first:message.first + message.count]:
            if not append_record(&joined.records, record):
                raise MemoryError
        if message.count and length:
            add_header_records(headers, length, message.length, &scan.names.table, &joined.records, first)
        if joined.records.count - first == message.count:
            length = 0
        else:
            joined.owners.append(PyBytes_FromStringAndSize(NULL, message.length + length))
            copy = PyBytes_AS_STRING(joined.owners[len(joined.owners) - 1])
            memcpy(copy + message.length, headers, length)
            text = <Cursor>memcpy(copy, text, message.length)
        if not joined.append(text, message.length + length, first):
            raise MemoryError
    return joined


cdef Scan scan_batch(data, array.array edges, Names names, int depth):
    # Typed memoryviews would cost a lone message half as much as its scan.
    owner = data if type(data) is bytes else memoryview(data)
    cdef const Py_buffer* view = NULL if type(data) is bytes else PyMemoryView_GET_BUFFER(owner)
    cdef Scan scan = Scan(names, owner, depth)
    cdef const uint32_t* bounds = edges.data.as_uints
    cdef size_t count = len(edges) // 2, size = view.len if view else len(<bytes>data), index, first, start, end
    cdef Cursor base = <Cursor>view.buf if view else <Cursor><bytes>data, readable = base + size
    cdef Converter* converter = &scan.converter
    cdef Template template
    with nogil:
        begin_run(&template)
        for index in range(count):
            start, end, first = bounds[2 * index], bounds[2 * index + 1], scan.records.count
            if not start <= end <= size:
                raise ValueError("a message lies outside its batch")
            if scan_any_in_run(
                converter, &template, base + start, end - start, readable, depth, &names.table, &scan.records
            ) != WHOLE:
                converter.text, converter.length = base + start, end - start
            if not scan.append(converter.text, converter.length, first):
                raise MemoryError
    for index in range(count):
        if scan.messages[index].length == 0:  # the rows of a keyed topic have many of these
            scan.errors[index] = EMPTY
        elif scan.messages[index].count == 0:
            scan.stand_in(index)
    return scan


def is_plainly_well_formed(bytes message not None, int depth=MAX_DEPTH):
    """Whether the scanner alone can tell that this is one well-formed message."""
    cdef Records records = Records(NULL, 0, 0)
    cdef Converter converter
    memset(&converter, 0, sizeof(converter))
    cdef bint whole = scan_any(&converter, message, len(message), &NO_NAMES.table, &records, depth) == WHOLE
    free_copies(&converter)
    free(records.items)
    return whole
