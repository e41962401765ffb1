# cython: boundscheck=False, cdivision=True, auto_pickle=False
"""One message's records, linked by name, and the text of each, worked out when it is first asked for."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from ....scan.decoding cimport decode
from ....scan.lexical cimport WIDTH, is_space, past_unicode
from ....scan.records cimport ATTRIBUTE, ENCODED, STRING
from ..support.bits cimport is_ascii
from ..support.memory cimport arena_alloc, free_blocks, reserve, rewind
from ..support.timer cimport PYTHON_EFFORT, spend

from functools import partial

from ....values import Value as PythonValue, normalize
from ....values.value import SHORT, Budget
from . import characters

cdef extern from "letters.h" nogil:
    size_t surely_stable(const uint8_t* at)

cdef enum:
    UNSEEN, STABLE, UNSTABLE

cdef uint8_t[0x110000] stability  # by code point: what characters.py has said so far


cdef int load(
    LoadedMessage* message, Cursor text, size_t length, const Record* records, uint32_t count
) except -1 nogil:
    """Makes this the current message. `count` is at least 1, and `names` has room for every name in use."""
    reserve(&message.values, &message.value_capacity, count, sizeof(Value))
    reserve(&message.present.items, &message.present.capacity, count + 1, sizeof(uint32_t))
    message.text, message.records, message.count = Text(text, length), records, count
    message.stamp += 1
    message.has_ends = False
    message.stack.count = message.bytes_read = 0
    rewind(&message.arena)
    rewind(&message.texts)

    cdef uint64_t stamp = message.stamp
    cdef uint32_t* present = message.present.items
    cdef NameState* name = message.names
    cdef uint32_t number
    name.stamp, name.first, name.keys = stamp, 0, NULL
    present[0] = 0
    present += 1
    while count:
        count -= 1
        message.values[count].known = 0
        number = records[count].name
        if number == 0 or number >= message.name_capacity:
            continue
        name = &message.names[number]
        if name.stamp != stamp:
            name.stamp, name.first, name.keys = stamp, NONE, NULL
            present[0] = number
            present += 1
        message.values[count].next, name.first = name.first, count
    message.present.count = present - message.present.items
    return 0


cdef void find_ends(LoadedMessage* message) noexcept nogil:
    cdef uint32_t record
    cdef Value* parent
    for record in range(message.count):
        message.values[record].end = record + 1
    for record in range(message.count - 1, 0, -1):
        parent = &message.values[message.records[record].parent]
        parent.end = max(parent.end, message.values[record].end)
    message.has_ends = True


cdef inline int read_raw(LoadedMessage* message, uint32_t index, bint spaced, Text* text) except -1 nogil:
    cdef const Record* record = &message.records[index]
    cdef Cursor start = message.text.start + record.start, end = message.text.start + record.end
    if record.flags & ENCODED:
        start = <Cursor>arena_alloc(&message.texts, record.end - record.start)
        end = start + decode(message.text.start, record, <uint8_t*>start, spaced)
    while start < end and start[0] <= c' ' and is_space(start[0]):
        start += 1
    while start < end and end[-1] <= c' ' and is_space(end[-1]):
        end -= 1
    text[0] = Text(start, end - start)
    return 0


cdef int read_text(LoadedMessage* message, uint32_t record, bint spaced, Text* text) except -1 nogil:
    """Decodes, trims and normalises a record's text. With `spaced`, element boundaries separate words."""
    if message.bytes_read > 4 * message.text.length + 65536:
        forget_texts(message)
    message.bytes_read += message.records[record].end - message.records[record].start
    read_raw(message, record, spaced, text)
    if not is_ascii(text.start, text.length) and not is_surely_normal(text.start, text.start + text.length):
        normalise(message, text)
    return spend(&message.timer, text.length // 64)


cdef bint is_surely_normal(const uint8_t* at, const uint8_t* end) except -1 nogil:
    """Says whether the text is known to be in NFC."""
    cdef uint32_t code = 0
    while at < end:
        while end - at > WIDTH and surely_stable(at) == WIDTH:
            at += WIDTH
        if end - at > WIDTH:
            at += surely_stable(at)
        if at[0] < 0xCC:  # below U+0300, or the rest of a character
            at += 1
        else:
            at = past_unicode(at, end, &code)
            if at == NULL:
                return False
            if stability[code] == UNSEEN:
                with gil:
                    stability[code] = STABLE if characters.is_stable(chr(code)) else UNSTABLE
            if stability[code] == UNSTABLE:
                return False
    return True


cdef void forget_texts(LoadedMessage* message) noexcept nogil:
    """Drops the decoded texts, which nested elements repeat. The latest may be in use, and goes next time."""
    cdef uint32_t record
    message.texts, message.older_texts = message.older_texts, message.texts
    message.bytes_read = 0
    rewind(&message.texts)
    for record in range(message.count):
        message.values[record].known &= ~(HAS_TEXT | HAS_WORDS | HAS_FOLDED)


cdef int normalise(LoadedMessage* message, Text* text) except -1 with gil:
    cdef bytes normal = normalize(as_str(text)).encode()
    cdef void* copy = arena_alloc(&message.texts, len(normal))
    text[0] = Text(<Cursor>memcpy(copy, <char*>normal, len(normal)), len(normal))
    message.used_python = True
    return spend(&message.timer, PYTHON_EFFORT + len(normal))


cdef object python_value(LoadedMessage* message, uint32_t record):
    """Returns the record as a `values.Value`, which is made once for each message."""
    cdef dict values = <dict>message.python_values
    cdef const Record* span = &message.records[record]
    message.used_python = True
    if message.python_stamp != message.stamp:
        message.python_stamp = message.stamp
        values.clear()
    if record in values:
        return values[record]
    if span.flags & (ENCODED | ATTRIBUTE | STRING) != ENCODED:
        value = PythonValue(as_str(text_of(message, record)), message.day_first, None, now_of(message))
    elif span.end - span.start <= SHORT:
        value = decoded_value(message.text.start, span, message.day_first, now_of(message))
    else:
        if None not in values:  # a value that is read again must not point into the batch, which it may outlive
            values[None] = Budget(message.text.length), message.text.start[:message.text.length]
        budget, copy = values[None]
        value = budget.value(span.end - span.start, partial(read_value, copy, span[0], message.day_first, now_of(message)))
    values[record] = value
    spend(&message.timer, PYTHON_EFFORT)
    return value


def read_value(bytes text not None, Record record, bint day_first, double now):
    return decoded_value(text, &record, day_first, now)


cdef object decoded_value(Cursor text, const Record* record, bint day_first, double now):
    cdef bytearray room = bytearray(record.end - record.start)
    cdef uint8_t* out = room
    joined = out[:decode(text, record, out, False)].decode()
    return PythonValue(joined, day_first, out[:decode(text, record, out, True)].decode(), now)


cdef inline str as_str(const Text* text):
    return text.start[:text.length].decode()


cdef int keep_sample(LoadedMessage* message, uint32_t name, int kind) except -1 nogil:
    message.names[name].unreadable |= 1 << kind
    if message.sample_room > 0 and message.sample_stamp != message.stamp:
        message.sample_room -= message.text.length
        message.sample_stamp = message.stamp
        with gil:
            (<list>message.samples).append(message.text.start[:message.text.length])
    return 0


cdef void free_scratch(LoadedMessage* message) noexcept:
    """Frees all that grows with the size of a message."""
    free(message.values)
    free(message.present.items)
    free(message.stack.items)
    free_blocks(message.arena.block)
    free_blocks(message.texts.block)
    free_blocks(message.older_texts.block)
    message.values, message.value_capacity = NULL, 0
    message.present = message.stack = NumberList(NULL, 0, 0)
    message.arena = message.texts = message.older_texts = Arena(NULL, 0, NULL, 0)
