# A template, and how it is made from its model, which is a message that the scanner has accepted.
# templates.pyx says what it is for.

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy, memset

from .json.known_keys cimport KnownKeys
from .json.tokens cimport is_digit, is_json, past_blank, past_scalar
from .lexical cimport BAD, Cursor, is_letter, past_space, starts
from .records cimport ENCODED, MEMBER, OBJECT, STRING, Record
from .windows cimport Window

cdef enum:
    MAX_MODEL = 32 << 10  # bytes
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


cdef inline bint make_template(
    Template* template, Cursor start, Cursor end, const Record* records, size_t count
) noexcept nogil:
    """Return False if the message is too large or too unusual to be a model."""
    cdef size_t index
    if end - start > MAX_MODEL or count > MAX_RECORDS:
        return False
    template.is_json, template.piece_count, template.slot_count = is_json(start, end - start), 0, count
    if not (cut_json(template, start, end) if template.is_json else cut_xml(template, start, end)):
        return False
    for index in range(count):
        template.slots[index] = slot_for(template, records[index])
    return True


cdef inline bint add_markup(Template* template, Cursor model, Cursor at, Cursor end, Gap gap) noexcept nogil:
    """Add the pieces for the markup from `at` to `end`. Return False if there are too many."""
    cdef Piece* piece
    while at < end:
        if template.piece_count == MAX_PIECES:
            return False
        piece = &template.pieces[template.piece_count]
        piece.length, piece.start, piece.gap = min(end - at, <Py_ssize_t>MAX_PIECE), at - model, gap
        piece.mask = (1ULL << piece.length) - 1
        memset(piece.text, 0, MAX_PIECE)
        memcpy(piece.text, at, piece.length)
        template.piece_count += 1
        at, gap = at + piece.length, NOTHING
    return True


cdef inline bint cut_json(Template* template, Cursor start, Cursor end) noexcept nogil:
    """Cut an object into pieces, at each value that is neither an object nor an array."""
    cdef Cursor markup = start, at = start, after
    cdef Gap gap = NOTHING
    cdef bint escaped
    while at < end:
        if not (at[0] == c'"' or at[0] == c'-' or is_digit(at[0]) or is_letter(at[0])):
            at += 1
            continue
        after = past_scalar(at, end, &escaped)
        if past_blank(after, end)[0] != c':':  # or it is a key
            if not add_markup(template, start, markup, at, gap):
                return False
            markup, gap = after, JSON_VALUE
        at = after
    return add_markup(template, start, markup, end, gap)


cdef inline bint cut_xml(Template* template, Cursor start, Cursor end) noexcept nogil:
    """Cut a document into pieces at its values. Fail on a section, or on a value that is not plain."""
    cdef Cursor at = start, markup = start, value
    cdef Gap gap = NOTHING
    cdef bint in_tag = False
    if starts(at, end, "<?xml ", 6):
        while not starts(at, end, "?>", 2):
            at += 1
        at += 2
    while True:
        value = find_xml_value(at, end, &in_tag)
        if value == BAD or value == start or not add_markup(template, start, markup, value, gap):
            return False
        if value == end:
            return True
        markup, gap = <Cursor>memchr(value, value[-1] if in_tag else c'<', end - value), XML_VALUE
        if markup == NULL or not is_plain(value, markup):
            return False
        at = markup + in_tag


cdef inline Cursor find_xml_value(Cursor at, Cursor end, bint* in_tag) noexcept nogil:
    """Find the next attribute value or text that is not blank. Return `end` if none, and BAD at a section."""
    cdef Cursor after
    while at < end:
        if not in_tag[0]:
            after = past_space(at, end)
            if after == end:
                break
            if after[0] != c'<':
                return at
            if after[1] == c'!' or after[1] == c'?':
                return BAD
            at, in_tag[0] = after, True
        elif at[0] == c'>':
            in_tag[0] = False
        elif at[0] == c'"' or at[0] == c"'":
            if at[1] != at[0]:
                return at + 1
            at += 1
        at += 1
    return end


cdef inline bint is_plain(Cursor at, Cursor end) noexcept nogil:
    """Whether an XML value needs no decoding, as those of the messages that fit will not."""
    while at < end and c' ' <= at[0] < 0x80 and at[0] != c'&':
        at += 1
    return at == end


cdef inline Slot slot_for(const Template* template, Record record) noexcept nogil:
    cdef uint32_t value_end = record.end + (record.flags & STRING != 0)
    cdef const Piece* last = piece_at(template, value_end)
    cdef const Piece* first
    if last.gap == JSON_VALUE and last.start == value_end and not record.flags & (OBJECT | MEMBER):
        first = last - 1
        record.start, record.end, record.flags = first.length, 0, record.flags & ~(STRING | ENCODED)
        return Slot(record, first, last, True)
    first = piece_at(template, record.start)
    record.start, record.end = record.start - first.start, record.end - last.start
    return Slot(record, first, last, False)


cdef inline const Piece* piece_at(const Template* template, uint32_t offset) noexcept nogil:
    """Find the piece that holds an offset. A record's span starts and ends in markup, or at its edge."""
    cdef uint32_t low = 0, high = template.piece_count, middle
    while high - low > 1:
        middle = (low + high) >> 1
        if template.pieces[middle].start <= offset:
            low = middle
        else:
            high = middle
    return &template.pieces[low]
