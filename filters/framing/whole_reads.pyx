# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Frames a short read that holds nothing but whole messages, without passing it through a stream's buffer.

That is what a read looks like when messages come one at a time. The stream learns of such reads only when it
is needed again, from the totals that are kept here.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_GET_BUFFER

from ..batch cimport Batch
from ..scan.batch_scan cimport Scan
from ..scan.lexical cimport Cursor, count_byte, past_space

cdef enum:
    MAX_READ = 32 << 10  # a longer read is seldom whole, and its scan would then be wasted


@cython.final
cdef class WholeReads:
    cdef object bare, counted
    cdef bytes prefix
    cdef readonly Py_ssize_t length, lines, last_line
    cdef readonly bytes last_read
    cdef readonly Batch last_bare
    cdef readonly bint has_json

    def __init__(self, fast_path, bytes prefix not None):
        self.bare, self.counted, self.prefix = fast_path.messages, fast_path.counted, prefix

    def take(self, memoryview view not None, Py_ssize_t size):
        if not 0 < size <= min(MAX_READ, PyMemoryView_GET_BUFFER(view).len):
            return None
        cdef bytes read = PyBytes_FromStringAndSize(<char*>PyMemoryView_GET_BUFFER(view).buf, size)
        cdef Cursor start = read, end = start + size, line = end
        cdef bint is_counted = start[0] | 0x20 == self.prefix[0]
        cdef Batch batch
        cdef Py_ssize_t stop
        batch, stop, _ = self.counted(read, 0, size, self.prefix) if is_counted else self.bare(read, 0, size)
        if batch is None or batch.headers is not None or past_space(start + stop, end) != end:
            return None
        while line > start and line[-1] != c'\n':
            line -= 1
        self.last_line = end - line + (self.last_line if line == start else 0)
        self.lines += count_byte(start, size, c'\n')
        self.length += size
        self.last_read = read
        if not is_counted:
            self.last_bare = batch
            self.has_json |= (<Scan>batch.scan).has_json
        return batch

    def clear(self):
        self.length = self.lines = self.last_line = self.has_json = 0
        self.last_read = self.last_bare = None
