from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from ....scan.lexical cimport Cursor
from ..values.quantity cimport Quantity

cpdef enum Op:
    # Of parts: queries, or where there is a subject, tests of each of its values.
    ALL, ANY, NOT
    # Of a subject as a whole.
    EXISTS, IS_NULL, PAIR, PAIR_CONTAINS, ARITHMETIC, PYTHON
    # Of one value.
    COMPARE, BETWEEN, ONE_OF, CONTAINS, PATTERN, REGEX, SUBNET, INTERSECTS
    # Of one value's words.
    TERM, PHRASE, WORD_PATTERN, FUZZY, PYTHON_WORDS
    # The terms of arithmetic, and the further fields of a condition.
    SUM, ELAPSED, CONSTANT, VARIABLE
    # Arithmetic whose result the index looks up.
    FORMULA

cpdef enum Flag:
    EVERY = 1
    KEEP_EMPTY = 2  # empty values count
    ORDERING = 4    # unreadable values are skipped
    BELOW = 8       # the outcomes of a comparison that satisfy it
    LEVEL = 16
    ABOVE = 32
    GAPS = 64       # a piece of a pattern has wildcards for one character
    FOLD = 128      # letter case is ignored
    PLACES = 256    # an element with coordinates counts, even if it is empty

cdef enum Verdict:
    NO, YES, UNKNOWN, UNSURE  # the last is for Python to settle

cdef enum:  # StepTarget, in filters/tree.py
    ELEMENTS = 1
    ATTRIBUTES = 2
    EITHER = 3
    HEADERS = 4

cdef struct Check

cdef struct Step:
    uint32_t name  # 0 for any
    uint8_t target
    bint deep
    int32_t position  # among its siblings, from 1 or back from -1; 0 for any
    const Check* where

cdef struct Path:
    uint32_t number
    uint32_t count
    Step* steps
    bint bare  # everything of one name

cdef struct Check:
    uint8_t op
    uint8_t kind     # of a literal; for a term, the sign before it; for a fuzzy word, the edits allowed
    uint8_t analysis  # the number of the one that a test of words applies first, or 0
    uint16_t flags
    # The number of its memo, or 0. For a variable, its index among the condition's fields. For a word that a
    # phrase repeats, where it last stood, from 1.
    uint32_t number
    uint32_t count   # of parts, or of bytes of text
    uint32_t label   # the hash of its text or quantity
    const Check** parts
    Cursor text
    const Path* subject
    Quantity bound  # for a phrase, `major` is its slop
    PyObject* owner


cdef class CompiledPath:
    cdef Path path
    cdef readonly object source
    cdef Check variable  # stands for its values
    cdef tuple brackets
    cdef uint32_t uses


cdef class CompiledCheck:
    cdef Check check
    cdef object source  # the part of a query that it was compiled from
    cdef uint32_t uses
    cdef public bint calls_python
    cdef tuple paths
    cdef CompiledCheck formula  # of its subject, if the index may look that up
    cdef public object decider  # the Python function that it calls


cdef inline bint allows(const Check* check, int order) noexcept nogil:
    """Says whether a comparison with this outcome, -1, 0 or 1, satisfies the check."""
    return check.flags & (BELOW << (order + 1)) != 0
