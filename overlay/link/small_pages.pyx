# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Writes and reads the frame that carries a lone message down a link, with few Python objects.

That frame is a page with one small envelope, which has consecutive positions and no columns or headers. Its
bytes are those that `codec.py` writes. Each function returns None for any other frame, even a damaged one, and
leaves it to the general codec.
"""

from cpython cimport array
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from seshat.filters.batch cimport Batch

from ..envelope cimport Envelope

import array

from zlib_ng.zlib_ng import crc32

from ..envelope import MAX_NUMBER
from ..stream import Page
from ..topics import is_topic

cdef enum:
    HEADER_SIZE = 12
    MAX_BODY = 16 << 10
    MAX_OVERHEAD = 96  # of a body, beside its topic, data and bounds
    # MessagePack's type bytes. The next higher one is the same type, with a number or length of twice the size.
    UINT8 = 0xCC
    BIN8 = 0xC4
    STR8 = 0xD9
    SHORT_STR = 0xA0  # plus a length below 32

# The parts of the body that never vary, in their order
cdef bytes PAGE = b"\x94\xa4Page"  # an array of four, and the tag
cdef bytes ONE_ENVELOPE = b"\x91\x9b"  # an array of one `PackedEnvelope`, which has eleven fields
cdef bytes BEFORE_TIME = b"\xc0\x00\xc4\x00\xcb"  # no ticket, duplicates or unique keys; a float follows
cdef bytes AFTER_TIME = b"\x80\xc0\xc4\x00"  # no columns, refusal or copy of state

cdef array.array NO_BOUNDS = array.array("I")
cdef uint64_t LARGEST = MAX_NUMBER
cdef bytes last_encoded_topic = b"default"  # which is known to be valid
cdef str last_topic = "default"

ctypedef union Float:
    double value
    uint64_t bits


def write_small_page(page):
    envelopes = page.envelopes
    if len(envelopes) != 1:
        return None
    cdef Envelope envelope = envelopes[0]
    cdef Batch batch = envelope.batch
    if not (envelope.consecutive and batch.headers is None and batch.is_compact()) or envelope.columns:
        return None
    cdef bytes data = batch.data, topic = envelope.topic.encode()
    cdef array.array bounds = batch.bounds
    cdef uint8_t[MAX_BODY] scratch
    cdef uint8_t* out = scratch
    cdef uint32_t edge
    cdef Float time = Float(value=envelope.time)
    if not bounds or len(topic) > 255 or MAX_OVERHEAD + len(topic) + len(data) + 4 * len(bounds) > MAX_BODY:
        return None
    if page.first < 0 or page.last < 0 or envelope.first < 0:
        return None

    out = put_number(put_number(put(out, PAGE), page.first), page.last)
    out = put(out, ONE_ENVELOPE)
    out = put_big_endian(out, SHORT_STR + len(topic), 1) if len(topic) < 32 else put_sized(out, STR8, len(topic))
    out = put_number(put(out, topic), envelope.first)
    out = put(put_sized(out, BIN8, len(data)), data)
    out = put_sized(out, BIN8, 4 * len(bounds))
    for edge in bounds.data.as_uints[:len(bounds)]:
        out[0], out[1], out[2], out[3] = edge & 0xFF, edge >> 8 & 0xFF, edge >> 16 & 0xFF, edge >> 24
        out += 4
    out = put(put_big_endian(put(out, BEFORE_TIME), time.bits, 8), AFTER_TIME)
    return with_header(scratch[:out - scratch])


cdef bytes with_header(bytes body):
    cdef bytes frame = PyBytes_FromStringAndSize(NULL, HEADER_SIZE + len(body))
    cdef uint8_t* start = <uint8_t*>PyBytes_AS_STRING(frame)
    cdef uint8_t* out = put_big_endian(start, len(body), 4)
    put(put_big_endian(put_big_endian(out, length_checksum(start), 4), crc32(body), 4), body)
    return frame


cdef inline uint8_t* put(uint8_t* out, bytes part) noexcept:
    memcpy(out, PyBytes_AS_STRING(part), len(part))
    return out + len(part)


cdef uint8_t* put_big_endian(uint8_t* out, uint64_t number, int size) noexcept:
    cdef int at
    for at in range(size):
        out[at] = number >> 8 * (size - 1 - at) & 0xFF
    return out + size


cdef uint8_t* put_sized(uint8_t* out, uint8_t smallest_kind, uint64_t number) noexcept:
    """Writes a number or a length in the fewest of 1, 2, 4 or 8 bytes, after the first byte that says which."""
    cdef int steps = (number > 0xFF) + (number > 0xFFFF) + (number > 0xFFFFFFFFU)
    out[0] = smallest_kind + steps
    return put_big_endian(out + 1, number, 1 << steps)


cdef inline uint8_t* put_number(uint8_t* out, uint64_t number) noexcept:
    return put_big_endian(out, number, 1) if number < 0x80 else put_sized(out, UINT8, number)


cdef uint32_t length_checksum(const uint8_t* length) noexcept:
    """Returns the CRC-32 of four bytes. Calling the library would take longer."""
    cdef uint32_t crc = ~little_endian(length)
    for _ in range(32):
        crc = crc >> 1 ^ (0xEDB88320U if crc & 1 else 0)
    return ~crc


cdef inline uint32_t little_endian(const uint8_t* at) noexcept:
    return at[0] | at[1] << 8 | at[2] << 16 | <uint32_t>at[3] << 24


cdef struct Input:
    const uint8_t* at
    const uint8_t* end
    bint failed  # once this is set, what the `take` functions return means nothing


def read_small_page(data, Py_ssize_t available, bint exactly):
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    cdef const uint8_t* start = <const uint8_t*>view.buf
    cdef Input frame = Input(start, start + min(available, view.len), False)
    try:
        body = checked_body(&frame)
    finally:
        PyBuffer_Release(&view)
    if body is None or (exactly and HEADER_SIZE + len(body) != available) or (page := page_in(body)) is None:
        return None
    return page, HEADER_SIZE + len(body)


cdef bytes checked_body(Input* frame):
    cdef const uint8_t* start = frame.at
    cdef uint64_t size = take_big_endian(frame, 4)
    cdef uint32_t length_check = take_big_endian(frame, 4), body_check = take_big_endian(frame, 4)
    cdef const uint8_t* body_start = frame.at
    if frame.failed or size > MAX_BODY or size > <size_t>(frame.end - frame.at):
        return None
    expect(frame, PAGE)
    if frame.failed or length_checksum(start) != length_check:
        return None
    cdef bytes body = body_start[:size]
    return body if <uint32_t>crc32(body) == body_check else None


cdef page_in(bytes body):
    cdef Input rest = Input(body, <const uint8_t*>body + len(body), False)
    expect(&rest, PAGE)
    cdef uint64_t first = take_number(&rest), last = take_number(&rest)
    expect(&rest, ONE_ENVELOPE)
    cdef Input topic = take_text(&rest)
    cdef uint64_t position = take_number(&rest)
    cdef Input data = take(&rest, take_sized(&rest, BIN8, 2)), edges = take(&rest, take_sized(&rest, BIN8, 2))
    expect(&rest, BEFORE_TIME)
    cdef Float time = Float(bits=take_big_endian(&rest, 8))
    expect(&rest, AFTER_TIME)
    if rest.failed or rest.at != rest.end or max(first, last, position) > LARGEST - MAX_BODY:
        return None
    if (name := topic_of(topic)) is None or (bounds := bounds_of(edges, data.end - data.at)) is None:
        return None
    cdef Envelope envelope = Envelope(name, Batch(data.at[:data.end - data.at], bounds))
    envelope.assign(position, time.value or 0.0)
    return Page(first, last, [envelope])


cdef str topic_of(Input encoded):
    global last_encoded_topic, last_topic
    cdef Py_ssize_t size = encoded.end - encoded.at
    if size != len(last_encoded_topic) or memcmp(encoded.at, <const char*>last_encoded_topic, size):
        if not is_topic(topic := encoded.at[:size].decode("utf-8", "replace")):
            return None
        last_encoded_topic, last_topic = encoded.at[:size], topic
    return last_topic


cdef array.array bounds_of(Input edges, size_t data_size):
    cdef Py_ssize_t size = edges.end - edges.at, index
    if size == 0 or size % 8:
        return None
    cdef array.array bounds = array.clone(NO_BOUNDS, size // 4, False)
    cdef uint32_t before = 0, edge
    for index in range(size // 4):
        bounds.data.as_uints[index] = edge = little_endian(edges.at + 4 * index)
        if not before <= edge <= data_size:
            return None
        before = edge
    return bounds


cdef Input take(Input* rest, uint64_t size) noexcept:
    """Moves past so many bytes and returns them. If fewer are left, it sets `failed` and returns no bytes."""
    rest.failed |= size > <size_t>(rest.end - rest.at)
    cdef Input taken = Input(rest.at, rest.at + (0 if rest.failed else size), False)
    rest.at = taken.end
    return taken


cdef void expect(Input* rest, bytes part) noexcept:
    cdef Input taken = take(rest, len(part))
    rest.failed = rest.failed or memcmp(taken.at, PyBytes_AS_STRING(part), len(part)) != 0


cdef uint64_t take_big_endian(Input* rest, int size) noexcept:
    cdef Input taken = take(rest, size)
    cdef uint64_t number = 0
    while taken.at < taken.end:
        number = number << 8 | taken.at[0]
        taken.at += 1
    return number


cdef uint64_t take_sized(Input* rest, uint8_t smallest_kind, int kinds) noexcept:
    cdef uint64_t steps = take_big_endian(rest, 1) - smallest_kind
    rest.failed |= steps >= <uint64_t>kinds
    return 0 if rest.failed else take_big_endian(rest, 1 << steps)


cdef uint64_t take_number(Input* rest) noexcept:
    return take_big_endian(rest, 1) if rest.at < rest.end and rest.at[0] < 0x80 else take_sized(rest, UINT8, 4)


cdef Input take_text(Input* rest) noexcept:
    if rest.at < rest.end and SHORT_STR <= rest.at[0] < SHORT_STR + 32:
        return take(rest, take_big_endian(rest, 1) - SHORT_STR)
    return take(rest, take_sized(rest, STR8, 1))
