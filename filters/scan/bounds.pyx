# cython: boundscheck=False, wraparound=False
"""Work on the bounds of a batch's messages, with no Python object for each. `plain.py` holds the twins."""

from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from .json.tokens cimport is_json
from .lexical cimport Cursor

cdef extern from "blocks.h" nogil:
    size_t count_line_feeds(Cursor at, size_t length)

cdef array.array NO_BOUNDS = array.array("I")
cdef Py_ssize_t LONG_COUNT = 1 << 17  # bytes; a shorter count is over before another thread has woken


def total_size(array.array bounds not None):
    cdef size_t total = 0, index
    for index in range(<size_t>len(bounds) // 2):
        total += bounds.data.as_uints[2 * index + 1] - bounds.data.as_uints[2 * index]
    return total


def lie_within(array.array bounds not None, size_t size):
    """Whether the bounds are pairs that ascend, and end within so many bytes."""
    cdef uint32_t last = 0, edge
    for edge in bounds.data.as_uints[:len(bounds)]:
        if edge < last:
            return False
        last = edge
    return len(bounds) % 2 == 0 and last <= size


def take_bounds(const uint32_t[::1] bounds, const uint32_t[::1] indices):
    cdef array.array taken = array.clone(NO_BOUNDS, 2 * indices.shape[0], False)
    cdef Py_ssize_t at, index
    for at in range(indices.shape[0]):
        index = indices[at]
        if index >= bounds.shape[0] // 2:
            raise IndexError(index)
        taken.data.as_uints[2 * at] = bounds[2 * index]
        taken.data.as_uints[2 * at + 1] = bounds[2 * index + 1]
    return taken


def other_indices(const uint32_t[::1] indices, uint32_t count):
    """Return the indices below `count` that the ascending `indices` leave out."""
    cdef array.array others = array.clone(NO_BOUNDS, count, False)
    cdef Py_ssize_t at = 0, found = 0
    cdef uint32_t index
    for index in range(count):
        if at < indices.shape[0] and indices[at] == index:
            at += 1
        else:
            others.data.as_uints[found] = index
            found += 1
    array.resize(others, found)
    return others


def json_indices(const uint8_t[::1] data, const uint32_t[::1] bounds):
    cdef array.array found = array.clone(NO_BOUNDS, 0, False)
    cdef uint32_t index
    for index in range(<uint32_t>(bounds.shape[0] // 2)):
        if not bounds[2 * index] <= bounds[2 * index + 1] <= data.shape[0]:
            raise ValueError("a message lies outside its batch")
        if is_json(&data[0] + bounds[2 * index], bounds[2 * index + 1] - bounds[2 * index]):
            array.extend_buffer(found, <char*>&index, 1)
    return found


def join_lines(const uint8_t[::1] data, const uint32_t[::1] bounds):
    cdef size_t count = bounds.shape[0] // 2, total = count, index, length
    for index in range(count):
        if not bounds[2 * index] <= bounds[2 * index + 1] <= data.shape[0]:
            raise ValueError("a message lies outside its batch")
        total += bounds[2 * index + 1] - bounds[2 * index]
    cdef bytes lines = PyBytes_FromStringAndSize(NULL, total)
    cdef char* out = PyBytes_AS_STRING(lines)
    for index in range(count):
        length = bounds[2 * index + 1] - bounds[2 * index]
        memcpy(out, &data[0] + bounds[2 * index], length)
        out[length] = c'\n'
        out += length + 1
    return lines


def line_bounds(const uint32_t[::1] bounds, uint32_t start=0):
    """Return the bounds of the messages in the result of `join_lines`, if that is put at `start`."""
    cdef size_t count = bounds.shape[0] // 2, index
    cdef array.array packed = array.clone(NO_BOUNDS, 2 * count, False)
    for index in range(count):
        packed.data.as_uints[2 * index] = start
        start += bounds[2 * index + 1] - bounds[2 * index]
        packed.data.as_uints[2 * index + 1] = start
        start += 1
    return packed


def count_lines(const uint8_t[::1] data, Py_ssize_t start, Py_ssize_t end):
    cdef size_t lines
    end = min(end, data.shape[0])
    if not 0 <= start < end:
        return 0
    if end - start < LONG_COUNT:
        return count_line_feeds(&data[start], end - start)
    with nogil:
        lines = count_line_feeds(&data[start], end - start)
    return lines
