# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Terms, phrases and wildcards. Other clauses go to text/search.py, with the words that are split already."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ....scan.lexical cimport Cursor
from ..values.message cimport scratch
from ..values.words cimport Word, chain_words
from .checks cimport NO, YES, CompiledCheck, Op
from .globs cimport fits, starts_character

from ....text import Words as PythonWords

cdef struct Outline:
    # An edit changes the length by one at most, and takes at most one character away.
    int length
    uint64_t characters  # a bit for each, by its last byte


cdef int searches(Message* message, const Check* check, Words* words) except -1 nogil:
    cdef Word word
    if check.op == Op.WORD_PATTERN:
        for word in words.items[:words.count]:
            if fits(check, word.start, word.start + word.length):
                return YES
        return NO
    if check.op == Op.FUZZY:
        return has_near_word(message, check, words)
    if check.op == Op.ASK_WORDS:
        return ask(message, check, words.items, words.count)
    if words.heads == NULL:
        chain_words(message, words)
    if check.op == Op.TERM:
        return find_term(words, check, chain_of(words, check), 0) != 0
    return has_phrase(message, check, words)


cdef inline bint is_term(const Word* word, const Check* term) noexcept nogil:
    return word.label == term.label and word.length == term.count and not memcmp(word.start, term.text, term.count)


cdef inline uint32_t find_term(const Words* words, const Check* term, uint32_t place, int64_t least) noexcept nogil:
    """Along a chain, from `place`: the term's first place that is at least `least`, or 0."""
    while place and (place < least or not is_term(&words.items[place - 1], term)):
        place = words.next[place]
    return place


cdef inline uint32_t chain_of(const Words* words, const Check* term) noexcept nogil:
    return words.heads[term.label & words.mask]


cdef bint has_phrase(Message* message, const Check* phrase, const Words* words) except -1 nogil:
    """As in text/search.py. The start only moves on, so each term's search goes on from where it last ended."""
    cdef uint32_t* places = <uint32_t*>scratch(message, phrase.count * sizeof(uint32_t))
    cdef int64_t slop = phrase.bound.major, start = -<int64_t>phrase.count, offset
    cdef uint32_t place
    cdef const Check* term
    for offset in range(phrase.count):
        places[offset] = chain_of(words, phrase.parts[offset])
    offset = 0
    while offset < phrase.count:
        term, place = phrase.parts[offset], places[offset]
        if term.number and place <= places[term.number - 1]:  # a repeated word needs a place of its own
            place = words.next[places[term.number - 1]]
        place = places[offset] = find_term(words, term, place, start + offset)
        if place == 0:
            return False
        if place - offset > start + slop:
            start, offset = place - offset - slop, 0
        else:
            offset += 1
    return True


cdef inline Outline outline_of(Cursor word, size_t length) noexcept nogil:
    cdef Outline outline = Outline(0, 0)
    cdef size_t at
    for at in range(length):
        if at + 1 == length or starts_character(word[at + 1]):
            outline.length += 1
            outline.characters |= 1ULL << (word[at] & 63)
    return outline


cdef inline bint has_at_most(uint64_t bits, int count) noexcept nogil:
    for _ in range(count):
        bits &= bits - 1
    return bits == 0


cdef int has_near_word(Message* message, const Check* check, const Words* words) except -1 nogil:
    """Few words are near enough in outline for their edit distance to be worth asking for."""
    cdef Outline wanted = outline_of(check.text, check.count), found
    cdef int edits = check.kind
    cdef Word word
    for word in words.items[:words.count]:
        if <int>word.length + edits < wanted.length:
            continue
        found = outline_of(word.start, word.length)
        if (
            has_at_most(wanted.characters & ~found.characters, edits)
            and has_at_most(found.characters & ~wanted.characters, edits)
            and -edits <= found.length - wanted.length <= edits
            and ask(message, check, &word, 1)
        ):
            return YES
    return NO


cdef int ask(Message* message, const Check* check, const Word* words, size_t count) except -1 with gil:
    cdef CompiledCheck owner = <CompiledCheck>check.owner
    message.asked = True
    found = [words[at].start[:words[at].length].decode() for at in range(count)]
    return YES if owner.decider(PythonWords(found)) else NO
