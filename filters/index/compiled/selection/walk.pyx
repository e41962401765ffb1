# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Selection: down the tree by the keys that hold for one message, verifying the queries on the way.

The work at a node follows the smaller of two counts: the ways on from it, and the message's keys. The
functions return 1 to end the walk.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from ....scan.records cimport Record
from ..support.memory cimport append
from ..values.conversion cimport label_of_value, quantity_of
from ..values.message cimport NONE, note_unreadable, first_named, next_named
from ..values.quantity cimport UNREADABLE, Quantity, rank
from ..verification.checks cimport YES
from ..verification.evaluator cimport resolve, verdict
from .message_keys cimport KeySet, keys_of, has_key
from .ranges cimport Range
from .tree cimport (
    CODES, EQUAL, FRAGMENT, KEYS, PATH_FANS, RANGES, VARIANTS, Entry, Node, child_of, entry_at, node_at, range_at
)


cdef int find_matches(Walk* walk) except -1 nogil:
    cdef uint32_t number
    for number in walk.direct.items[:walk.direct.count]:
        if verify(walk, number):
            return 1
    for number in walk.tops.items[:walk.tops.count]:
        if visit(walk, number):
            return 1
    return 0


cdef int visit(Walk* walk, uint32_t number) except -1 nogil:
    cdef const Index* index = walk.index
    cdef const Node* node = node_at(index, number)
    cdef uint32_t fan = node.first
    if node.entries and verify_entries(walk, node.entries):
        return 1
    if node.count > walk.message.present.count * index.code_count:
        return visit_by_names(walk, number)
    while fan:
        if first_named(&walk.message, node_at(index, fan).label // CODES) != NONE and enter(walk, fan):
            return 1
        fan = node_at(index, fan).next
    return 0


cdef int visit_by_names(Walk* walk, uint32_t number) except -1 nogil:
    cdef uint32_t name, code, fan
    for name in walk.message.present.items[:walk.message.present.count]:
        for code in range(walk.index.code_count):
            fan = child_of(walk.index, number, name * CODES + walk.index.codes[code])
            if fan and enter(walk, fan):
                return 1
    return 0


cdef int verify_entries(Walk* walk, uint32_t number) except -1 nogil:
    cdef const Entry* entry
    while number:
        entry = entry_at(walk.index, number)
        number = entry.next
        if walk.tried[entry.query] == walk.message.stamp or (walk.restricted and not walk.allowed[entry.query]):
            continue
        walk.tried[entry.query] = walk.message.stamp
        if verify(walk, entry.query):
            return 1
    return 0


cdef inline int verify(Walk* walk, uint32_t handle) except -1 nogil:
    walk.candidates += 1
    if verdict(&walk.message, walk.index.queries[handle].check, NONE) != YES:
        return 0
    append(&walk.found, handle)
    return walk.one_is_enough


cdef inline int enter(Walk* walk, uint32_t number) except -1 nogil:
    """Goes on through a fan whose name the message has."""
    cdef const Node* fan = node_at(walk.index, number)
    cdef uint32_t child = fan.first
    if fan.children == KEYS:
        return follow_keys(walk, number)
    if fan.children == RANGES:
        return follow_ranges(walk, fan)
    if fan.children != PATH_FANS:
        return visit(walk, number)
    while child:
        if follow_ranges(walk, node_at(walk.index, child)):
            return 1
        child = node_at(walk.index, child).next
    return 0


cdef inline int follow_keys(Walk* walk, uint32_t number) except -1 nogil:
    cdef const Node* fan = node_at(walk.index, number)
    cdef uint32_t name = fan.label // CODES, record = first_named(&walk.message, name), label = 0, child
    if fan.label % CODES // VARIANTS != EQUAL or next_named(&walk.message, name, record) != NONE:
        return follow_key_set(walk, number)
    if not label_of_value(&walk.message, record, fan.label % VARIANTS, &label):
        return 0
    child = child_of(walk.index, number, label)
    return visit(walk, child) if child else 0


cdef inline size_t few_substrings(const Message* message, uint32_t name) noexcept nogil:
    """Looking for up to so many directly is quicker than one pass over the fragments of a value."""
    cdef const Record* record = &message.records[first_named(message, name)]
    return 1 + min((record.end - record.start) // 64, 16)


cdef int follow_key_set(Walk* walk, uint32_t number) except -1 nogil:
    cdef const Node* fan = node_at(walk.index, number)
    cdef const KeySet* keys = NULL
    cdef uint32_t child = fan.first, label
    if fan.label % CODES // VARIANTS != FRAGMENT or fan.count > few_substrings(&walk.message, fan.label // CODES):
        keys = keys_of(&walk.message, fan.label, &walk.index.uses)
    if keys and keys.count < fan.count:
        for label in keys.labels[:keys.count]:
            child = child_of(walk.index, number, label)
            if child and visit(walk, child):
                return 1
        return 0
    while child:
        if (keys == NULL or has_key(keys, node_at(walk.index, child).label)) and visit(walk, child):
            return 1
        child = node_at(walk.index, child).next
    return 0


cdef int follow_ranges(Walk* walk, const Node* fan) except -1 nogil:
    cdef Message* message = &walk.message
    cdef uint32_t name = fan.label // CODES, record
    cdef double[2] extremes = [INFINITY, -INFINITY]
    cdef size_t base = message.stack.count, at
    if fan.path:
        resolve(message, fan.path, NONE)
        for at in range(base, message.stack.count):
            widen(message, message.stack.items[at], fan.label % VARIANTS, extremes)
        message.stack.count = base
    else:
        record = first_named(message, name)
        while record != NONE:
            widen(message, record, fan.label % VARIANTS, extremes)
            record = next_named(message, name, record)
    return visit_overlapping(walk, fan.first, extremes[0], extremes[1]) if extremes[0] <= extremes[1] else 0


cdef inline int widen(Message* message, uint32_t record, int kind, double* extremes) except -1 nogil:
    cdef Quantity quantity
    quantity_of(message, record, kind, &quantity)
    if quantity.state == UNREADABLE:
        return note_unreadable(message, record, kind)
    extremes[0], extremes[1] = min(extremes[0], rank(&quantity)), max(extremes[1], rank(&quantity))
    return 0


cdef int visit_overlapping(Walk* walk, uint32_t number, double least, double greatest) except -1 nogil:
    cdef const Range* top
    while number:
        top = range_at(walk.index, number)
        if top.lowest > greatest or top.highest < least:
            break
        if top.left and visit_overlapping(walk, top.left, least, greatest):
            return 1
        if top.low <= greatest and top.high >= least and visit(walk, top.node):
            return 1
        number = top.right
    return 0
