# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Tests one value against a check, or one pair of values against a relation.

Of a full-text query, it tests terms, phrases, wildcards and fuzzy words. Other clauses go to text/search.py.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport abs
from libc.string cimport memcmp

from ....scan.lexical cimport Cursor
from ..support.timer cimport PYTHON_BYTE_SECONDS, PYTHON_EFFORT, PYTHON_SECONDS, check_long_step, spend
from ..values.conversion cimport label_of_value, quantity_of
from ..values.folding cimport folded_text
from ..values.message cimport Text, note_unreadable, scratch, text_of
from ..values.networks cimport Network, Networks, networks_of, shortened
from ..values.quantity cimport INSTANT, NUMBER, ROUGH, TEXT, TIME, UNREADABLE, Quantity, compare
from ..values.stems cimport analysed_words
from ..values.words cimport Word, Words, chain_words
from .checks cimport FOLD, GAPS, NO, ORDERING, UNKNOWN, UNSURE, YES, CompiledCheck, Op, allows
from .geometry cimport intersects

from ....text import Words as PythonWords

cdef extern from "substrings.h" nogil:
    Cursor find_part(Cursor text, size_t length, Cursor part, size_t size)

cdef enum:
    ANY_CHARACTER = 0xFF  # in a piece of a pattern; UTF-8 never has this byte

cdef double WEIGHT_SECONDS = 1e-9  # that RE2 may take at worst, for a byte and a unit of a pattern's weight


cdef int satisfies(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    cdef const Text* text
    if check.op == Op.COMPARE:
        return compares(message, check, record)
    if check.op == Op.BETWEEN:
        return lies_between(message, check, record)
    if check.op == Op.ONE_OF:
        return is_one_of(message, check, record)
    if check.op == Op.CONTAINS:
        text = text_of(message, record)
        spend(&message.timer, text.length // 64)
        return find_part(text.start, text.length, check.text, check.count) != NULL
    if check.op == Op.PATTERN:
        return is_like(message, check, record)
    if check.op == Op.REGEX:
        return has_match(message, check, text_of(message, record))
    if check.op == Op.SUBNET:
        return is_within(message, check, record)
    if check.op == Op.INTERSECTS:
        return intersects(message, check, record)
    if check.op <= Op.NOT:
        return combines(message, check, record)
    return searches(message, check, analysed_words(message, record, check.analysis))


cdef int combines(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    """Combines several tests of one value. If one cannot read it, neither can the others."""
    cdef int going_on = YES if check.op == Op.ALL else NO, outcome = going_on
    cdef uint32_t index = 0
    while outcome == going_on and index < check.count:
        outcome = satisfies(message, check.parts[index], record)
        index += 1
    spend(&message.timer, index)
    return 1 - outcome if check.op == Op.NOT and outcome <= YES else outcome


cdef inline int order_of(const Text* text, Cursor other, size_t length) noexcept nogil:
    """Compares two texts by code point, which is how UTF-8 sorts."""
    cdef int order = memcmp(text.start, other, min(text.length, length))
    return (order > 0) - (order < 0) if order else (text.length > length) - (text.length < length)


cdef inline int compare_quantities(const Check* check, const Quantity* one, const Quantity* other) noexcept nogil:
    cdef int order = compare(one, other)
    return UNSURE if order == 0 and (one.state == ROUGH or other.state == ROUGH) else allows(check, order)


cdef inline int compares(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    cdef Quantity quantity
    if check.kind == TEXT:
        return allows(check, order_of(text_of(message, record), check.text, check.count))
    quantity_of(message, record, check.kind, &quantity)
    if quantity.state != UNREADABLE:
        return compare_quantities(check, &quantity, &check.bound)
    if not check.flags & ORDERING:
        return NO
    note_unreadable(message, record, check.kind)
    return UNKNOWN


cdef int lies_between(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    cdef int above = compares(message, check.parts[0], record), below = compares(message, check.parts[1], record)
    return max(above, below) if above >= UNKNOWN or below >= UNKNOWN else above & below


cdef int is_one_of(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    """Looks the value up among the parts, which are equalities of one kind sorted by label."""
    cdef uint32_t label = 0, low = 0, high = check.count, middle
    cdef int outcome = NO
    if not label_of_value(message, record, check.kind, &label):
        return NO
    while low < high:
        middle = (low + high) // 2
        if check.parts[middle].label < label:
            low = middle + 1
        else:
            high = middle
    while outcome == NO and low < check.count and check.parts[low].label == label:
        outcome = compares(message, check.parts[low], record)
        low += 1
    return outcome


cdef int is_like(LoadedMessage* message, const Check* pattern, uint32_t record) except -1 nogil:
    cdef const Text* text = folded_text(message, record, False) if pattern.flags & FOLD else text_of(message, record)
    spend(&message.timer, text.length // 16)
    return fits(pattern, text.start, text.start + text.length)


cdef int has_match(LoadedMessage* message, const Check* check, const Text* text) except -1 with gil:
    """Searches with RE2, which releases the GIL meanwhile."""
    message.used_python = True
    check_long_step(&message.timer, text.length * (PYTHON_BYTE_SECONDS + check.bound.major * WEIGHT_SECONDS))
    cdef bint found = (<CompiledCheck>check.owner).decider(text.start[:text.length])
    spend(&message.timer, PYTHON_EFFORT + text.length + check.bound.major)
    return found


cdef int is_within(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    cdef const Networks* networks = networks_of(message, record)
    cdef const Network* outer = <const Network*>check.text
    cdef Network wider
    cdef int form
    for form in range(networks.count):
        if networks.forms[form].length >= outer.length:
            wider = shortened(&networks.forms[form], outer.length)
            if not memcmp(&wider, outer, sizeof(Network)):
                return YES
    if networks.count:
        return NO
    note_unreadable(message, record, TEXT)
    return UNKNOWN


cdef int relates(LoadedMessage* message, const Check* check, uint32_t left, uint32_t right) except -1 nogil:
    cdef const Text* text = text_of(message, left)
    cdef const Text* other = text_of(message, right)
    if check.op == Op.PAIR_CONTAINS:
        return find_part(text.start, text.length, other.start, other.length) != NULL
    if not check.flags & ORDERING and order_of(text, other.start, other.length) == 0:
        return YES
    cdef int outcome = relates_as(message, check, left, right, NUMBER)
    if outcome == UNKNOWN:
        outcome = relates_as(message, check, left, right, INSTANT)
    if outcome == UNKNOWN:  # one has no date
        outcome = relates_as(message, check, left, right, TIME)
    if outcome != UNKNOWN:
        return outcome
    if not check.flags & ORDERING:
        return NO
    note_unreadable(message, left, TEXT)
    return UNKNOWN


cdef inline int relates_as(
    LoadedMessage* message, const Check* check, uint32_t left, uint32_t right, int kind
) except -1 nogil:
    cdef Quantity one, other
    quantity_of(message, left, kind, &one)
    if one.state == UNREADABLE:
        return UNKNOWN
    quantity_of(message, right, kind, &other)
    return UNKNOWN if other.state == UNREADABLE else compare_quantities(check, &one, &other)


cdef bint fits(const Check* pattern, Cursor at, Cursor end) noexcept nogil:
    """Says whether the text fits a pattern, whose parts are pieces with any text between them.

    The leftmost occurrence of each piece leaves most room for the rest, so none is ever tried again.
    """
    cdef const Check* tail = pattern.parts[pattern.count - 1]
    cdef uint32_t index
    at = past_piece(pattern.parts[0], at, end)
    if at == NULL or pattern.count == 1:
        return at == end
    cdef Cursor last = start_of_tail(tail, at, end)
    if last == NULL or past_piece(tail, last, end) != end:
        return False
    for index in range(1, pattern.count - 1):
        at = past_first(pattern.parts[index], at, last)
        if at == NULL:
            return False
    return True


cdef inline Cursor past_character(Cursor at, Cursor end) noexcept nogil:
    at += 1
    while at < end and not starts_character(at[0]):
        at += 1
    return at


cdef inline Cursor past_piece(const Check* piece, Cursor at, Cursor end) noexcept nogil:
    """Returns the end of the piece if the text starts with it, and otherwise NULL."""
    cdef uint32_t index
    for index in range(piece.count):
        if at == end or not (at[0] == piece.text[index] or piece.text[index] == ANY_CHARACTER):
            return NULL
        at = at + 1 if at[0] == piece.text[index] else past_character(at, end)
    return at


cdef inline Cursor start_of_tail(const Check* piece, Cursor at, Cursor end) noexcept nogil:
    """Steps back from the end by as many characters as the piece has. Returns NULL if there are too few."""
    cdef uint32_t index
    for index in range(piece.count):
        if starts_character(piece.text[index]):
            if end == at:
                return NULL
            end -= 1
            while end > at and not starts_character(end[0]):
                end -= 1
    return end


cdef Cursor past_first(const Check* piece, Cursor at, Cursor end) noexcept nogil:
    """Returns the end of the piece's first occurrence, or NULL. One with gaps is short, so every offset is tried."""
    cdef Cursor found = NULL
    if not piece.flags & GAPS:
        found = find_part(at, end - at, piece.text, piece.count)
        return found + piece.count if found else found
    while at < end and found == NULL:
        found, at = past_piece(piece, at, end), past_character(at, end)
    return found


cdef inline bint starts_character(uint8_t byte) noexcept nogil:
    return byte & 0xC0 != 0x80


cdef int searches(LoadedMessage* message, const Check* check, Words* words) except -1 nogil:
    cdef Word word
    spend(&message.timer, 1 if check.op == Op.TERM else words.count)
    if check.op == Op.WORD_PATTERN:
        for word in words.items[:words.count]:
            if fits(check, word.start, word.start + word.length):
                return YES
        return NO
    if check.op == Op.FUZZY:
        return has_near_word(check, words)
    if check.op == Op.PYTHON_WORDS:
        return call_python(message, check, words.items, words.count)
    if words.heads == NULL:
        chain_words(message, words)
    if check.op == Op.TERM:
        return find_term(words, check, chain_of(words, check), 0) != 0
    return has_phrase(message, check, words)


cdef inline bint is_term(const Word* word, const Check* term) noexcept nogil:
    return word.label == term.label and word.length == term.count and not memcmp(word.start, term.text, term.count)


cdef inline uint32_t find_term(const Words* words, const Check* term, uint32_t position, int64_t least) noexcept nogil:
    """Follows a chain from `position` to the term's first position that is at least `least`, or to 0."""
    while position and (position < least or not is_term(&words.items[position - 1], term)):
        position = words.next[position]
    return position


cdef inline uint32_t chain_of(const Words* words, const Check* term) noexcept nogil:
    return words.heads[term.label & words.mask]


cdef bint has_phrase(LoadedMessage* message, const Check* phrase, const Words* words) except -1 nogil:
    """Finds a phrase as text/search.py does. The start only moves on, so each search resumes where it ended."""
    cdef uint32_t* positions = <uint32_t*>scratch(message, phrase.count * sizeof(uint32_t))
    cdef int64_t slop = phrase.bound.major, start = -<int64_t>phrase.count, offset
    cdef uint32_t position
    cdef const Check* term
    for offset in range(phrase.count):
        positions[offset] = chain_of(words, phrase.parts[offset])
    offset = 0
    while offset < phrase.count:
        term, position = phrase.parts[offset], positions[offset]
        if term.number and position <= positions[term.number - 1]:  # a repeated word needs a position of its own
            position = words.next[positions[term.number - 1]]
        position = positions[offset] = find_term(words, term, position, start + offset)
        if position == 0:
            return False
        if position - offset > start + slop:
            start, offset = position - offset - slop, 0
        else:
            offset += 1
    return True


cdef bint has_near_word(const Check* check, const Words* words) noexcept nogil:
    cdef Cursor end = check.text + check.count
    cdef int edits = check.kind, length = count_characters(check.text, check.count)
    cdef Word word
    for word in words.items[:words.count]:
        if (
            <int>word.length + edits >= length
            and abs(count_characters(word.start, word.length) - length) <= edits
            and is_near(check.text, end, word.start, word.start + word.length, edits)
        ):
            return True
    return False


cdef inline int count_characters(Cursor text, size_t length) noexcept nogil:
    cdef int count = 0
    cdef size_t at
    for at in range(length):
        count += starts_character(text[at])
    return count


cdef bint is_near(Cursor one, Cursor end, Cursor other, Cursor other_end, int edits) noexcept nogil:
    """Says whether so many edits turn one word into the other. It tries each edit where they first differ."""
    while starts_alike(one, end, other, other_end):
        one, other = past_character(one, end), past_character(other, other_end)
    if one == end or other == other_end:
        return count_characters(one, end - one) + count_characters(other, other_end - other) <= edits
    cdef Cursor second = past_character(one, end), other_second = past_character(other, other_end)
    return edits and (
        is_near(second, end, other_second, other_end, edits - 1)
        or is_near(second, end, other, other_end, edits - 1)
        or is_near(one, end, other_second, other_end, edits - 1)
        or (  # a swap
            starts_alike(one, end, other_second, other_end)
            and starts_alike(second, end, other, other_end)
            and is_near(past_character(second, end), end, past_character(other_second, other_end), other_end, edits - 1)
        )
    )


cdef inline bint starts_alike(Cursor one, Cursor end, Cursor other, Cursor other_end) noexcept nogil:
    if one == end or other == other_end or one[0] != other[0]:
        return False
    return one[0] < 0x80 or not memcmp(one, other, past_character(one, end) - one)


cdef int call_python(LoadedMessage* message, const Check* check, const Word* words, size_t count) except -1 with gil:
    cdef CompiledCheck owner = <CompiledCheck>check.owner
    message.used_python = True
    check_long_step(&message.timer, count * PYTHON_SECONDS / 10)
    found = [words[at].start[:words[at].length].decode() for at in range(count)]
    cdef bint answer = owner.decider(PythonWords(found))
    spend(&message.timer, PYTHON_EFFORT * (1 + count))
    return answer
