# cython: boundscheck=False, cdivision=True, auto_pickle=False
"""Splits a value into words, as text/words.py does. Unusual stretches of text are left to Python."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ....scan.lexical cimport past_unicode, put_character
from ..support.bits cimport hash_bytes, hash_padded, is_ascii, lower_ascii
from ..support.hash_table cimport SEED
from ..support.memory cimport arena_alloc
from ..support.timer cimport PYTHON_BYTE_SECONDS, PYTHON_EFFORT, check_long_step, spend
from .message cimport HAS_WORDS, Text, Value, read_text, scratch

from ....text import split_words
from . import characters

cdef extern from "letters.h" nogil:
    size_t find_edges(Cursor text, size_t length, uint32_t* edges)

cdef enum:
    MAX_WORD = 255  # a longer word is cut, by rules that Python knows
    PADDING = 65
    MIN_ASCII_RUN = 48  # bytes of ASCII that end a stretch; for fewer, a further call would cost more than it saves
    MIN_PYTHON_RUN = 256  # bytes at least that Python is given at a time, for the same reason

cdef enum Role:  # a character's part in words; characters.py has an example of each
    GAP
    MARK  # belongs to the character before it
    IN_LETTERS, IN_DIGITS, IN_EITHER  # joins two letters, two digits, or either
    ALONE  # a word by itself
    KATAKANA, JOINER, LETTER, DIGIT
    UNUSUAL  # only Python knows

cdef struct Character:
    Role role
    uint32_t small  # its lower case, which is as long in UTF-8

cdef uint32_t[0x20000] ROLES  # by code point: 0 until it is met, then (role + 1) << 24 | small


cdef Words* words_of(LoadedMessage* message, uint32_t record) except NULL nogil:
    cdef Value* value = &message.values[record]
    cdef Text text
    if value.known & HAS_WORDS:
        return <Words*>value.words
    read_text(message, record, True, &text)
    cdef Words* words = <Words*>arena_alloc(&message.texts, sizeof(Words) + text.length * sizeof(Word))
    words[0] = Words(<Word*>(words + 1), 0, NULL, NULL, 0, 0, NULL)
    split(message, text.start, text.start + text.length, words)
    value.known |= HAS_WORDS
    value.words = words
    spend(&message.timer, words.count)
    return words


cdef int split(LoadedMessage* message, Cursor at, Cursor end, Words* words) except -1 nogil:
    """Divides the text at white space into ASCII stretches and others, and splits each in its own way."""
    cdef Cursor start, stop
    if is_ascii(at, end - at):
        return split_ascii(message, at, end, words)
    while at < end:
        start = at
        while end - start >= 8 and is_ascii(start, 8):
            start += 8
        while start < end and start[0] < 0x80:
            start += 1
        stop = stretch_end(start, end)
        while at < start < end and start[-1] > c' ':
            start -= 1
        split_ascii(message, at, start, words)
        while start < stop:
            start = split_usual(message, start, stop, words)
        at = stop
    return 0


cdef Cursor stretch_end(Cursor at, Cursor end) noexcept nogil:
    while at < end and not (at[0] <= c' ' and is_ascii(at, min(end - at, MIN_ASCII_RUN))):
        at += 1
    return at


cdef int split_ascii(LoadedMessage* message, Cursor at, Cursor end, Words* words) except -1 nogil:
    cdef size_t length = end - at, index, size
    cdef uint8_t* text = <uint8_t*>arena_alloc(&message.texts, 1 + length + PADDING) + 1
    cdef uint64_t seed = SEED
    cdef Cursor start
    text[-1] = 0
    lower_ascii(at, length, text)
    memset(text + length, 0, PADDING)
    cdef uint32_t* edges = <uint32_t*>scratch(message, (length + 1) * sizeof(uint32_t))
    cdef Word* word = words.items + words.count
    for index in range(find_edges(text, length, edges) // 2):
        start, size = text + edges[2 * index], edges[2 * index + 1] - edges[2 * index]
        if size > MAX_WORD:
            words.count = word - words.items
            split_any(message, start, start + size, words)
            word = words.items + words.count
        elif start[0] != c'_' or not is_underscores(start, size):
            word[0] = Word(start, size, hash_padded(start, size, seed))
            word += 1
    words.count = word - words.items
    return 0


cdef bint is_underscores(Cursor at, size_t length) noexcept nogil:
    while length and at[length - 1] == c'_':
        length -= 1
    return length == 0


cdef Cursor split_usual(LoadedMessage* message, Cursor at, Cursor end, Words* words) except NULL nogil:
    """Splits up to the next white space. If something unusual comes first, Python splits that and some more."""
    cdef Cursor stop = at + 1
    cdef uint32_t count = words.count
    while stop < end and stop[0] > c' ':
        stop += 1
    if not split_by_roles(at, stop, <uint8_t*>arena_alloc(&message.texts, stop - at), words):
        while stop < end and (stop - at < MIN_PYTHON_RUN or stop[0] > c' '):
            stop += 1
        words.count = count
        split_any(message, at, stop, words)
    spend(&message.timer, stop - at)
    return stop


cdef inline Cursor read_character(Cursor at, Cursor end, Character* character) except NULL nogil:
    """Reads one character of valid UTF-8. Beyond the end it reads a space."""
    cdef uint32_t code = c' '
    if end - at > 1 and at[0] & 0xE0 == 0xC0:
        code, at = (at[0] & 0x1F) << 6 | at[1] & 0x3F, at + 2
    elif at < end:
        at = past_unicode(at, end, &code)
    look_up(code, character)
    return at


cdef inline int look_up(uint32_t code, Character* character) except -1 nogil:
    if code >= 0x20000:
        character[0] = Character(UNUSUAL, code)
        return 0
    if ROLES[code] == 0:
        learn_role(code)
    character[0] = Character(<Role>((ROLES[code] >> 24) - 1), ROLES[code] & 0xFFFFFF)
    return 0


cdef int learn_role(uint32_t code) except -1 with gil:
    role, small = characters.role_of(chr(code)) or (UNUSUAL, code)
    ROLES[code] = (role + 1) << 24 | small
    return 0


cdef inline bint continues(Role last, Role role, Role following) noexcept nogil:
    """Says whether a character continues a word whose last character, marks aside, had the role `last`."""
    if role == IN_LETTERS or role == IN_DIGITS or role == IN_EITHER:
        return last == following and (last == LETTER and role != IN_DIGITS or last == DIGIT and role != IN_LETTERS)
    if last < KATAKANA or role < KATAKANA:
        return False
    return last == JOINER or role == JOINER or (last == KATAKANA) == (role == KATAKANA)


cdef bint split_by_roles(Cursor at, Cursor end, uint8_t* out, Words* words) except -1 nogil:
    """Splits the text, and writes it to `out` in lower case. Returns False if only Python can split it."""
    cdef Character this, following
    cdef Role last = GAP
    cdef bint done
    cdef uint8_t* word = out
    cdef bint has_content = False  # the word has more than joiners
    cdef Cursor after = read_character(at, end, &following)
    while True:
        this = following
        after, at, done = read_character(after, end, &following), after, at == end
        if this.role == UNUSUAL or out - word > MAX_WORD or (this.role == MARK and (last == GAP or last == JOINER)):
            return False
        if this.role != MARK and not continues(last, this.role, following.role):
            if has_content:
                words.items[words.count] = Word(word, out - word, hash_bytes(word, out - word, SEED))
                words.count += 1
            word, has_content, last = out, False, GAP
        if done:
            return True
        if this.role >= ALONE:
            last, has_content = this.role, has_content or this.role != JOINER
        out = put_character(out, this.small)


cdef int split_any(LoadedMessage* message, Cursor at, Cursor end, Words* words) except -1 with gil:
    cdef bytes word
    cdef Cursor copy
    message.used_python = True
    check_long_step(&message.timer, (end - at) * PYTHON_BYTE_SECONDS)
    for text in split_words(at[:end - at].decode()):
        word = text.encode()
        copy = <Cursor>memcpy(arena_alloc(&message.texts, len(word)), <char*>word, len(word))
        words.items[words.count] = Word(copy, len(word), hash_bytes(copy, len(word), SEED))
        words.count += 1
        spend(&message.timer, 10 * len(word))
    return spend(&message.timer, PYTHON_EFFORT)


cdef int chain_words(LoadedMessage* message, Words* words) except -1 nogil:
    cdef uint32_t size = 1, position
    cdef uint32_t* head
    while size < words.count:
        size *= 2
    words.heads = <uint32_t*>arena_alloc(&message.texts, (size + words.count + 1) * sizeof(uint32_t))
    words.next, words.mask = words.heads + size, size - 1
    memset(words.heads, 0, size * sizeof(uint32_t))
    for position in range(words.count, 0, -1):
        head = &words.heads[words.items[position - 1].label & words.mask]
        words.next[position], head[0] = head[0], position
    return 0
