from libc.stdint cimport int32_t, uint8_t, uint32_t

from .json.known_keys cimport KnownKeys
from .lexical cimport Cursor
from .names cimport NameTable
from .records cimport Record, Records
from .scanner cimport Outcome

cdef enum:
    MAX_MARKUP = 8192  # bytes
    MAX_PIECES = 512
    MAX_RECORDS = 256
    SLACK = 16  # a vector's width

cdef struct Piece:
    # Markup that must be repeated exactly. A value follows each but the last.
    uint32_t start   # in the model
    uint32_t length
    int32_t shift    # how much later it starts in the message at hand
    uint8_t quote    # what ends the value after it, or 0 for text

cdef struct Slot:
    # One of the model's records, and the pieces that its two ends move with.
    Record record
    uint32_t start_piece
    uint32_t end_piece

cdef struct Template:
    int32_t credit     # hits less misses; below zero, there is no template
    uint32_t wait      # messages until the next is taken as a model
    uint32_t next_wait  # doubles with each model that does not pay
    uint32_t piece_count
    uint32_t slot_count
    Piece pieces[MAX_PIECES]
    Slot slots[MAX_RECORDS]
    uint8_t markup[MAX_MARKUP + SLACK]
    KnownKeys keys  # what serves the same end for the run's JSON

# A template serves one run of messages, with one of these two functions, one depth and one table of names.

cdef void begin_run(Template* template) noexcept nogil

# As `scan_next`.
cdef Outcome scan_next_in_run(
    Template* template, Cursor start, Cursor end, int max_depth, const NameTable* names, Records* records, Cursor* after
) noexcept nogil

# As `scan_message`. The bytes up to `readable` may be looked at, and change nothing.
cdef Outcome scan_message_in_run(
    Template* template, Cursor message, size_t length, Cursor readable, int max_depth,
    const NameTable* names, Records* records,
) noexcept nogil
