from libc.stdint cimport int32_t, uint8_t, uint32_t

from .json.known_keys cimport KnownKeys
from .lexical cimport Cursor
from .names cimport NameTable
from .records cimport Record, Records
from .scanner cimport Outcome
from .windows cimport Window

cdef enum:
    MAX_PIECE = 32  # bytes; longer markup is cut into several pieces
    MAX_PIECES = 768
    MAX_RECORDS = 256

cdef enum Gap:
    # What stands between a piece and the one before it.
    NOTHING
    XML_VALUE   # text, or the value of an attribute
    JSON_VALUE  # a string with its quotes, a number, true, false or null

cdef struct Piece:
    # Markup that must be repeated exactly.
    uint8_t text[MAX_PIECE]
    Cursor found     # where it starts in the message at hand
    uint32_t length
    uint32_t mask    # a bit for each of its bytes
    uint32_t start   # in the model
    Gap gap

cdef struct Slot:
    # One of the model's records. Its `start` and `end` count from the starts of these two pieces.
    Record record
    const Piece* start_piece
    const Piece* end_piece
    bint is_json_value  # the span is a whole gap, and the record depends on the type of the value there

cdef struct Template:
    int32_t credit     # hits less misses; below zero, there is no template
    uint32_t wait      # messages until the next is taken as a model
    uint32_t next_wait  # doubles with each model that too few messages fit
    uint32_t piece_count
    uint32_t slot_count
    bint is_json
    bint saw_escape  # in a string of the message at hand
    Window window
    Piece pieces[MAX_PIECES]
    Slot slots[MAX_RECORDS]
    KnownKeys keys  # which speed up the JSON messages that do not fit

# A template serves one run of messages, with one of these two functions, one depth and one table of names.

cdef void begin_run(Template* template) noexcept nogil

# As `scan_next`, or for JSON as `scan_next_object`.
cdef Outcome scan_next_in_run(
    Template* template, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil

# As `scan_message`, or for JSON as `scan_object`. The bytes up to `readable` may be looked at, and change nothing.
cdef Outcome scan_message_in_run(
    Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil
