# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Walks down the tree by the keys that hold for one message, and verifies the queries on the way.

The work at a node follows the smaller of two counts: its branches, and the message's keys. The
functions return 1 to end the walk.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from ....scan.records cimport Record
from ..support.bits cimport hash_bytes, hash_pair
from ..support.hash_table cimport SEED, HashTable, get
from ..support.memory cimport allot, append
from ..support.timer cimport IN_LOOKUP, spend
from ..values.conversion cimport label_of_value, quantity_of
from ..values.message cimport NONE, Text, first_named, next_named, note_unreadable, text_of
from ..values.quantity cimport UNREADABLE, Quantity, rank
from ..values.words cimport Word, Words, words_of
from ..verification.checks cimport YES
from ..verification.evaluator cimport resolve, verdict
from .tree cimport (
    CODES, EQUAL, FRAGMENT, KEYS, PATH_BRANCHES, PREFIX, RANGES, VARIANTS,
    QueryEntry, TreeNode, KeyRange, child_of, entry_at, node_at, pair, range_at,
)

cdef struct KeySet:
    # The keys of one branch's name and lookup that hold for a message and that some route takes, each once.
    KeySet* next  # for the same name
    uint32_t branch
    uint32_t count
    uint32_t* labels
    uint32_t* slots  # a hash set of indices into `labels`, from 1
    uint32_t mask


cdef int visit_chosen(TreeWalk* walk) except -1 nogil:
    cdef uint32_t number
    for number in walk.direct.items[:walk.direct.count]:
        if verify(walk, number):
            return 1
    for number in walk.tops.items[:walk.tops.count]:
        if visit(walk, number):
            return 1
    return 0


cdef int visit(TreeWalk* walk, uint32_t number) except -1 nogil:
    cdef const KeyTree* index = walk.index
    cdef const TreeNode* node = node_at(index, number)
    cdef uint32_t branch = node.first
    if node.entries and verify_entries(walk, node.entries):
        return 1
    if node.count > walk.message.present.count * index.code_count:
        return visit_by_names(walk, number)
    while branch:
        if first_named(&walk.message, node_at(index, branch).label // CODES) != NONE and enter(walk, branch):
            return 1
        branch = node_at(index, branch).next
    return 0


cdef int visit_by_names(TreeWalk* walk, uint32_t number) except -1 nogil:
    cdef uint32_t name, code, branch
    for name in walk.message.present.items[:walk.message.present.count]:
        for code in range(walk.index.code_count):
            branch = child_of(walk.index, number, name * CODES + walk.index.codes[code])
            if branch and enter(walk, branch):
                return 1
    return 0


cdef int verify_entries(TreeWalk* walk, uint32_t number) except -1 nogil:
    cdef const QueryEntry* entry
    while number:
        entry = entry_at(walk.index, number)
        number = entry.next
        if walk.tried[entry.query] == walk.message.stamp or (walk.restricted and not walk.allowed[entry.query]):
            continue
        walk.tried[entry.query] = walk.message.stamp
        if verify(walk, entry.query):
            return 1
    return 0


cdef inline int verify(TreeWalk* walk, uint32_t handle) except -1 nogil:
    walk.candidates += 1
    walk.message.timer.account = handle
    spend(&walk.message.timer, 1)
    if verdict(&walk.message, walk.index.queries[handle].check, NONE) != YES:
        return 0
    append(&walk.found, handle)
    return walk.one_is_enough


cdef inline int enter(TreeWalk* walk, uint32_t number) except -1 nogil:
    """Goes on through a branch whose name the message has."""
    cdef const TreeNode* branch = node_at(walk.index, number)
    cdef uint32_t child = branch.first
    walk.message.timer.account = IN_LOOKUP | number
    spend(&walk.message.timer, 1)
    if branch.children == KEYS:
        return follow_keys(walk, number)
    if branch.children == RANGES:
        return follow_ranges(walk, branch)
    if branch.children != PATH_BRANCHES:
        return visit(walk, number)
    while child:
        if follow_ranges(walk, node_at(walk.index, child)):
            return 1
        child = node_at(walk.index, child).next
    return 0


cdef inline int follow_keys(TreeWalk* walk, uint32_t number) except -1 nogil:
    cdef const TreeNode* branch = node_at(walk.index, number)
    cdef uint32_t name = branch.label // CODES, record = first_named(&walk.message, name), label = 0, child
    if branch.label % CODES // VARIANTS != EQUAL or next_named(&walk.message, name, record) != NONE:
        return follow_key_set(walk, number)
    if not label_of_value(&walk.message, record, branch.label % VARIANTS, &label):
        return 0
    child = child_of(walk.index, number, label)
    return visit(walk, child) if child else 0


cdef inline size_t few_substrings(const LoadedMessage* message, uint32_t name) noexcept nogil:
    """Returns how many substrings are quicker to look for directly than by one pass over the fragments."""
    cdef const Record* record = &message.records[first_named(message, name)]
    return 1 + min((record.end - record.start) // 64, 16)


cdef int follow_key_set(TreeWalk* walk, uint32_t number) except -1 nogil:
    cdef const TreeNode* branch = node_at(walk.index, number)
    cdef const KeySet* keys = NULL
    cdef uint32_t child = branch.first, name = branch.label // CODES, label
    if branch.label % CODES // VARIANTS != FRAGMENT or branch.count > few_substrings(&walk.message, name):
        keys = keys_of(&walk.message, branch.label, &walk.index.uses)
    if keys and keys.count < branch.count:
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


cdef int follow_ranges(TreeWalk* walk, const TreeNode* branch) except -1 nogil:
    cdef LoadedMessage* message = &walk.message
    cdef uint32_t name = branch.label // CODES, record
    cdef double[2] extremes = [INFINITY, -INFINITY]
    cdef size_t base = message.stack.count, at
    if branch.path:
        resolve(message, branch.path, NONE)
        for at in range(base, message.stack.count):
            widen(message, message.stack.items[at], branch.label % VARIANTS, extremes)
        message.stack.count = base
    else:
        record = first_named(message, name)
        while record != NONE:
            widen(message, record, branch.label % VARIANTS, extremes)
            record = next_named(message, name, record)
    return visit_overlapping(walk, branch.first, extremes[0], extremes[1]) if extremes[0] <= extremes[1] else 0


cdef inline int widen(LoadedMessage* message, uint32_t record, int kind, double* extremes) except -1 nogil:
    cdef Quantity quantity
    quantity_of(message, record, kind, &quantity)
    if quantity.state == UNREADABLE:
        return note_unreadable(message, record, kind)
    extremes[0], extremes[1] = min(extremes[0], rank(&quantity)), max(extremes[1], rank(&quantity))
    return 0


cdef int visit_overlapping(TreeWalk* walk, uint32_t number, double least, double greatest) except -1 nogil:
    cdef const KeyRange* top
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


cdef const KeySet* keys_of(LoadedMessage* message, uint32_t branch, const HashTable* uses) except NULL nogil:
    """Returns the message's keys for a branch. They are gathered when the walk first needs them."""
    cdef uint32_t name = branch // CODES, record = first_named(message, name)
    cdef KeySet* keys = <KeySet*>message.names[name].keys
    cdef size_t base = message.stack.count
    while keys:
        if keys.branch == branch:
            return keys
        keys = keys.next
    while record != NONE:
        gather(message, record, branch, uses)
        spend(&message.timer, 1 + (message.records[record].end - message.records[record].start) // 8)
        record = next_named(message, name, record)
    keys = make_set(message, base)
    keys.branch, keys.next = branch, <KeySet*>message.names[name].keys
    message.names[name].keys = keys
    return keys


cdef inline int offer(LoadedMessage* message, uint32_t branch, const HashTable* uses, uint32_t label) except -1 nogil:
    return append(&message.stack, label) if get(uses, pair(branch, label)) else 0


cdef int gather(LoadedMessage* message, uint32_t record, uint32_t branch, const HashTable* shared_uses) except -1 nogil:
    """Pushes the labels of one value's keys."""
    cdef int lookup = branch % CODES // VARIANTS
    cdef uint32_t variant = branch % VARIANTS, label = 0
    cdef HashTable uses = shared_uses[0]  # a copy, which the loops below can keep in registers
    cdef const Words* words
    cdef Word word
    if lookup == EQUAL:
        return offer(message, branch, &uses, label) if label_of_value(message, record, variant, &label) else 0
    if lookup == FRAGMENT:
        return gather_fragments(message, text_of(message, record)[0], branch, uses)
    words = words_of(message, record)
    for word in words.items[:words.count]:
        if lookup != PREFIX:
            offer(message, branch, &uses, word.label)
        elif word.length >= variant:
            offer(message, branch, &uses, hash_bytes(word.start, variant, SEED))
    return 0


cdef int gather_fragments(LoadedMessage* message, Text text, uint32_t branch, HashTable uses) except -1 nogil:
    """Slides a window over the text, which gives the labels that `hash_bytes` would."""
    cdef size_t width = branch % VARIANTS, at
    cdef uint64_t window = 0, seed = SEED
    for at in range(text.length):
        window = window >> 8 | <uint64_t>text.start[at] << 8 * (width - 1)
        if at + 1 >= width:
            offer(message, branch, &uses, hash_pair(window, 0, seed))
    return 0


cdef KeySet* make_set(LoadedMessage* message, size_t base) except NULL nogil:
    """Pops the labels above `base` into a set."""
    cdef size_t count = message.stack.count - base, size = 2
    cdef uint32_t label
    cdef uint32_t* slot
    while size < 2 * count:
        size *= 2
    cdef KeySet* keys = <KeySet*>allot(&message.arena, sizeof(KeySet) + (count + size) * sizeof(uint32_t))
    keys.count, keys.mask = 0, size - 1
    keys.labels = <uint32_t*>(keys + 1)
    keys.slots = <uint32_t*>memset(keys.labels + count, 0, size * sizeof(uint32_t))
    for label in message.stack.items[base:base + count]:
        slot = slot_for(keys, label)
        if slot[0] == 0:
            keys.labels[keys.count] = label
            keys.count += 1
            slot[0] = keys.count
    message.stack.count = base
    return keys


cdef inline uint32_t* slot_for(const KeySet* keys, uint32_t label) noexcept nogil:
    cdef uint32_t slot = label & keys.mask
    while keys.slots[slot] and keys.labels[keys.slots[slot] - 1] != label:
        slot = (slot + 1) & keys.mask
    return &keys.slots[slot]


cdef inline bint has_key(const KeySet* keys, uint32_t label) noexcept nogil:
    return slot_for(keys, label)[0] != 0
