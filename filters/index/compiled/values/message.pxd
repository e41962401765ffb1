from cpython.ref cimport PyObject
from cpython.time cimport time
from libc.math cimport isnan
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ....scan.lexical cimport Cursor
from ....scan.records cimport ENCODED, JSON, Record
from ..support.memory cimport Arena, NumberList, reserve
from ..support.timer cimport Timer
from .quantity cimport Moment, Quantity

cdef enum:
    NONE = 0x7FFFFFFF  # no record; greater than any

cdef enum:  # what has been worked out about a value
    HAS_TEXT = 1
    HAS_NUMBER = 2
    HAS_MOMENT = 4
    HAS_WORDS = 8
    HAS_FOLDED = 16
    HAS_NETWORK = 32
    HAS_PLACE = 64

cdef struct Text:
    Cursor start
    size_t length

cdef struct Value:
    # One for each record. Only `known` and `next` are set before they are asked for.
    uint32_t known
    uint32_t next  # the next record of the same name
    uint32_t end   # the first record that is not below this one
    uint64_t mark  # the last step of a path that it was a starting point of
    uint32_t[2] children  # that a step has counted, elements first, while `mark` is that step's
    Text text
    Quantity number
    Moment* moment
    void* words
    Text* folded
    void* network
    void* place

cdef struct NameState:
    uint64_t stamp  # of the last message that had it; `first` and `keys` are about that one
    uint32_t first
    uint32_t unreadable  # a bit for each LiteralKind that some value could not be read as
    void* keys

cdef struct Memo:
    uint64_t stamp
    size_t answer

cdef struct LoadedMessage:
    # The current message, and one thread's working memory.
    Text text
    const Record* records
    uint32_t count
    uint64_t stamp  # new for each message, so that nothing needs clearing in between
    Value* values
    size_t value_capacity
    NameState* names  # by number. 0 stands for the root
    size_t name_capacity
    NumberList present  # the numbers of its names
    Memo* memos  # by the number of a shared check
    size_t memo_capacity
    bint has_ends
    uint64_t marks
    NumberList stack
    Arena arena
    Arena texts  # of decoded values, and their words
    Arena older_texts
    void* stems  # a cache that lasts from one message to the next
    size_t bytes_read  # since `texts` was last emptied
    Timer timer
    bint day_first
    double now  # the Unix time that NOW() stands for, or not a number until the clock is read
    const uint8_t* axes  # by a name's number: 1 if it means latitude, and 2 if longitude
    size_t axes_count
    bint used_python  # Python was needed
    uint64_t python_stamp
    PyObject* python_values  # a dict, by record, for the message with that stamp
    PyObject* samples  # a list of messages with an unreadable value
    Py_ssize_t sample_room  # bytes that may still go there
    uint64_t sample_stamp  # of the last one

cdef int load(LoadedMessage* message, Cursor text, size_t length, const Record* records, uint32_t count) except -1 nogil
cdef void find_ends(LoadedMessage* message) noexcept nogil
cdef int read_text(LoadedMessage* message, uint32_t record, bint spaced, Text* text) except -1 nogil
cdef object python_value(LoadedMessage* message, uint32_t record)
cdef int keep_sample(LoadedMessage* message, uint32_t name, int kind) except -1 nogil
cdef void free_scratch(LoadedMessage* message) noexcept


cdef inline double now_of(LoadedMessage* message) noexcept nogil:
    if isnan(message.now):
        message.now = time()
    return message.now


cdef inline uint32_t first_named(const LoadedMessage* message, uint32_t name) noexcept nogil:
    return message.names[name].first if message.names[name].stamp == message.stamp else NONE


cdef inline uint32_t next_named(const LoadedMessage* message, uint32_t name, uint32_t record) noexcept nogil:
    return message.values[record].next if name else NONE


cdef inline const Text* text_of(LoadedMessage* message, uint32_t record) except NULL nogil:
    """Returns the record's value, decoded, trimmed and in NFC. It stays valid while one other value is read."""
    cdef Value* value = &message.values[record]
    if not value.known & HAS_TEXT:
        read_text(message, record, False, &value.text)
        value.known |= HAS_TEXT
    return &value.text


cdef inline void* scratch(LoadedMessage* message, size_t size) except NULL nogil:
    """Returns memory above the stack, which is valid until the stack is next used."""
    reserve(&message.stack.items, &message.stack.capacity, message.stack.count + size // 4 + 1, sizeof(uint32_t))
    return message.stack.items + message.stack.count


cdef inline int note_unreadable(LoadedMessage* message, uint32_t record, int kind) except -1 nogil:
    """Notes that an ordering had to skip this value."""
    cdef uint32_t name = message.records[record].name
    if name >= message.name_capacity or message.names[name].unreadable >> kind & 1:
        return 0
    return keep_sample(message, name, kind) if text_of(message, record).length else 0


cdef inline bint is_empty(LoadedMessage* message, uint32_t record) except -1 nogil:
    """Says whether a value is empty. The first byte shows that most are not, with no need to decode them."""
    cdef const Record* span = &message.records[record]
    cdef uint8_t first = message.text.start[span.start] if span.start < span.end else 0
    if first > c' ' and first != c'<' and first != c'&' and span.flags & (JSON | ENCODED) != JSON | ENCODED:
        return False
    return text_of(message, record).length == 0
