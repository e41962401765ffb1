# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Puts a value's words through an analysis of text/languages.py, which is asked once for each common word."""

from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc
from libc.string cimport memcmp, memcpy

from ....scan.lexical cimport Cursor
from ..support.bits cimport hash_bytes, is_ascii
from ..support.hash_table cimport SEED
from ..support.memory cimport arena_alloc
from ..support.timer cimport PYTHON_EFFORT, spend
from .words cimport Word, words_of

from ....text.languages import ANALYSES

cdef enum:
    UNACCENTED = 1  # the number of the analysis that only drops accents
    CACHE_SIZE = 1 << 16
    ROOM = 57  # for a word and its stem, which makes an entry 64 bytes

cdef struct CachedStem:
    uint32_t label
    uint8_t analysis
    uint8_t word_length
    uint8_t stem_length
    uint8_t[ROOM] text


cdef Words* analysed_words(LoadedMessage* message, uint32_t record, uint32_t analysis) except NULL nogil:
    cdef Words* plain = words_of(message, record)
    cdef Words* words = plain
    cdef uint32_t at
    while words:
        if words.analysis == analysis:
            return words
        words = words.other
    if message.stems == NULL:
        message.stems = calloc(CACHE_SIZE, sizeof(CachedStem))
        if message.stems == NULL:
            with gil:
                raise MemoryError
    words = <Words*>arena_alloc(&message.texts, sizeof(Words) + plain.count * sizeof(Word))
    words[0] = Words(<Word*>(words + 1), plain.count, NULL, NULL, 0, analysis, plain.other)
    for at in range(plain.count):
        words.items[at] = plain.items[at]
        if analysis != UNACCENTED or not is_ascii(plain.items[at].start, plain.items[at].length):
            analyse(message, &words.items[at], analysis)
    plain.other = words
    spend(&message.timer, plain.count)
    return words


cdef inline int analyse(LoadedMessage* message, Word* word, uint32_t analysis) except -1 nogil:
    cdef CachedStem* cached = <CachedStem*>message.stems + (word.label + analysis) % CACHE_SIZE
    if cached.analysis != analysis or cached.word_length != word.length or memcmp(cached.text, word.start, word.length):
        return call_python(message, word, analysis, cached)
    return replace(message, word, cached.text + cached.word_length, cached.stem_length, cached.label)


cdef int call_python(LoadedMessage* message, Word* word, uint32_t analysis, CachedStem* cached) except -1 with gil:
    cdef bytes text = word.start[:word.length], stem = ANALYSES[analysis - 1](text.decode()).encode()
    cdef bytes both = text + stem
    cdef uint32_t label = hash_bytes(stem, len(stem), SEED)
    if len(both) <= ROOM:
        cached.label, cached.analysis, cached.word_length, cached.stem_length = label, analysis, len(text), len(stem)
        memcpy(cached.text, <char*>both, len(both))
    message.used_python = True
    replace(message, word, stem, len(stem), label)
    return spend(&message.timer, PYTHON_EFFORT)


cdef inline int replace(LoadedMessage* message, Word* word, Cursor stem, size_t length, uint32_t label) except -1 nogil:
    word[0] = Word(<Cursor>memcpy(arena_alloc(&message.texts, length), stem, length), length, label)
    return 0
