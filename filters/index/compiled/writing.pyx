# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Writes some fields of each message as one line of JSON. `../writing.py` has the twin, and the limits."""

cimport cython
from cpython cimport array
from libc.stdint cimport UINT32_MAX
from libc.stdlib cimport free
from libc.string cimport memcpy

from ...scan.json.tokens cimport find_closing_quote
from ...scan.lexical cimport is_space
from ...scan.records cimport JSON, MEMBER, OBJECT, STRING, Record
from .support.memory cimport reserve
from .values.message cimport NONE, Text, is_empty, text_of
from .verification.checks cimport CompiledPath
from .verification.evaluator cimport resolve

import array

import msgspec

from ...batch import Batch
from ...nesting import for_json
from .. import writing

cdef size_t GROWTH = writing.GROWTH, ROOM = writing.ROOM
cdef bytes TOO_LARGE = writing.TOO_LARGE
cdef list ESCAPES = [msgspec.json.encode(chr(code))[1:-1] for code in range(128)]


@cython.final
cdef class LineWriter:
    """Gathers the lines of one batch."""

    def __cinit__(self, outputs, dict paths not None):
        """`paths` has the compiled form of each field."""
        cdef CompiledPath path, json_path
        cdef bytes key
        self.outputs, self.bounds = outputs, array.array("I")
        reserve(&self.members, &self.member_capacity, len(outputs), sizeof(Member))
        for key, field, is_list in outputs:
            path, json_path = paths[field], paths[for_json(field)]
            self.members[self.count] = Member(key, len(key), &path.path, &json_path.path, is_list)
            self.count += 1

    def __dealloc__(self):
        free(self.members)
        free(self.data)

    cdef int write(self, LoadedMessage* message, size_t message_size) except -1:
        """Adds the line of a message, or an empty one for NULL."""
        cdef size_t start = self.size, index
        cdef uint32_t[2] span
        self.limit = start + GROWTH * message_size + ROOM
        if message:
            for index in range(self.count):
                self.put(<char*>"," if index else <char*>"{", 1)
                self.put_member(message, &self.members[index])
            self.put(<char*>"}", 1)
        if self.size > self.limit:
            self.size = start
            self.put(<char*>TOO_LARGE, len(TOO_LARGE))
        if self.size > UINT32_MAX:
            raise MemoryError
        span[0], span[1] = start, self.size
        return array.extend_buffer(self.bounds, <char*>span, 2)

    cdef int put_member(self, LoadedMessage* message, const Member* member) except -1:
        cdef size_t at, written = 0
        self.put(member.key, member.key_length)
        self.put(<char*>":[", 1 + member.is_list)
        resolve(message, member.json_path if message.records.flags & JSON else member.path, NONE)
        for at in range(message.stack.count):
            if self.size > self.limit or (written and not member.is_list):
                break
            if not is_empty(message, message.stack.items[at]):
                self.put(<char*>",", written > 0)
                self.put_value(message, message.stack.items[at])
                written += 1
        message.stack.count = 0
        return self.put(<char*>"]", 1) if member.is_list else self.put(<char*>"null", 0 if written else 4)

    cdef int put_value(self, LoadedMessage* message, uint32_t record) except -1:
        cdef const Record* span = &message.records[record]
        cdef const Text* text
        if span.flags & STRING or not span.flags & JSON:
            text = text_of(message, record)
            return self.put_string(text.start, text.start + text.length)
        self.put(<char*>"{", span.flags & MEMBER != 0)
        self.put_compact(message.text.start + span.start, message.text.start + span.end)
        return self.put(<char*>"}", span.flags & MEMBER != 0)

    cdef int put_string(self, Cursor at, Cursor end) except -1:
        cdef Cursor run
        cdef bytes escape
        self.put(<char*>'"', 1)
        while at < end:
            run = at
            while at < end and at[0] >= c' ' and at[0] != c'"' and at[0] != c'\\':
                at += 1
            self.put(run, at - run)
            if at < end:
                escape = ESCAPES[at[0]]
                self.put(<char*>escape, len(escape))
                at += 1
        return self.put(<char*>'"', 1)

    cdef int put_compact(self, Cursor at, Cursor end) except -1:
        """Copies JSON that has passed the scanner, without the white space between its tokens."""
        cdef Cursor run
        cdef bint escaped
        while at < end:
            run = at
            while at < end and not is_space(at[0]):
                at = find_closing_quote(at + 1, end, &escaped) + 1 if at[0] == c'"' else at + 1
            self.put(run, at - run)
            at += at < end
        return 0

    cdef int put(self, const void* text, size_t length) except -1:
        if length:
            reserve(&self.data, &self.capacity, self.size + length, 1)
            memcpy(self.data + self.size, text, length)
            self.size += length
        return 0

    cdef object batch(self):
        return Batch(self.data[:self.size] if self.size else b"", self.bounds)
