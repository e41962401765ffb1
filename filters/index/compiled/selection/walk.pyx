# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Walks down the tree by the keys that hold for one message, and verifies the queries on the way.

The work at a node follows the smaller of two counts: its branches, and the message's keys. The
functions return 1 to end the walk.
"""

from libc.stdint cimport uint32_t

from ....scan.records cimport Record
from ..support.boxes cimport extend, overlaps
from ..support.memory cimport append, reserve
from ..support.timer cimport IN_LOOKUP, spend
from ..values.conversion cimport label_of_value, quantity_of
from ..values.message cimport NONE, first_named, next_named, note_unreadable
from ..values.places cimport place_of
from ..values.quantity cimport TEXT, UNREADABLE, Quantity, rank
from ..values.shapes cimport END, Shape, next_shape
from ..verification.arithmetic cimport Estimate
from ..verification.checks cimport YES, Op
from ..verification.evaluator cimport estimate_formula, resolve, verdict
from .key_sets cimport KeySet, has_key, keys_of
from .labels cimport CODES, EACH_VALUE, EQUAL, FRAGMENT, PLACES, VARIANTS, lookup_of
from .ranges cimport KeyRange
from .tree cimport KEYS, PATH_BRANCHES, RANGES, QueryEntry, TreeNode, child_of, entry_at, node_at, range_at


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
        return follow_ranges(walk, number)
    if branch.children != PATH_BRANCHES:
        return visit(walk, number)
    while child:
        if follow_ranges(walk, child):
            return 1
        child = node_at(walk.index, child).next
    return 0


cdef inline int follow_keys(TreeWalk* walk, uint32_t number) except -1 nogil:
    cdef const TreeNode* branch = node_at(walk.index, number)
    cdef uint32_t name = branch.label // CODES, record = first_named(&walk.message, name), label = 0, child
    if lookup_of(branch.label) != EQUAL or next_named(&walk.message, name, record) != NONE:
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
    if lookup_of(branch.label) != FRAGMENT or branch.count > few_substrings(&walk.message, name):
        keys = keys_of(&walk.message, branch.label, walk.index)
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


cdef int follow_ranges(TreeWalk* walk, uint32_t number) except -1 nogil:
    """Puts the message's boxes for the branch on `walk.boxes`, and visits the ranges that overlap any of them."""
    cdef const TreeNode* branch = node_at(walk.index, number)
    cdef size_t base = walk.box_count
    cdef Estimate result
    walk.message.timer.account = IN_LOOKUP | number
    if branch.subject == NULL or branch.subject.op != Op.FORMULA:
        add_values(walk, branch)
    elif estimate_formula(&walk.message, branch.subject, &result):
        add_box(walk, Box(result.value - result.error, result.value + result.error, 0, 0))
    cdef int ended = visit_overlapping_any(walk, branch.first, base, walk.box_count - base)
    walk.box_count = base
    return ended


cdef int add_values(TreeWalk* walk, const TreeNode* branch) except -1 nogil:
    cdef LoadedMessage* message = &walk.message
    cdef uint32_t name = branch.label // CODES, variant = branch.label % VARIANTS, record
    cdef size_t base = message.stack.count, first = walk.box_count, at
    if branch.subject:
        resolve(message, branch.subject.subject, NONE)
        for at in range(base, message.stack.count):
            add_value(walk, message.stack.items[at], variant, first)
        message.stack.count = base
    else:
        record = first_named(message, name)
        while record != NONE:
            add_value(walk, record, variant, first)
            record = next_named(message, name, record)
    return 0


cdef inline int add_value(TreeWalk* walk, uint32_t record, int variant, size_t first) except -1 nogil:
    """Adds a box for the value. Without EACH_VALUE, the `first` box grows to hold them all."""
    cdef Quantity quantity
    spend(&walk.message.timer, 1)
    if variant == PLACES:
        return add_shapes(walk, record)
    quantity_of(&walk.message, record, variant & ~EACH_VALUE, &quantity)
    if quantity.state == UNREADABLE:
        return note_unreadable(&walk.message, record, variant & ~EACH_VALUE)
    cdef Box box = Box(rank(&quantity), rank(&quantity), 0, 0)
    if variant & EACH_VALUE or walk.box_count == first:
        return add_box(walk, box)
    extend(&walk.boxes[first], &box)
    return 0


cdef int add_shapes(TreeWalk* walk, uint32_t record) except -1 nogil:
    cdef const Shape* shape = place_of(&walk.message, record).shapes
    if shape == NULL:
        return note_unreadable(&walk.message, record, TEXT)
    while shape.kind != END:
        add_box(walk, shape.box)
        shape = next_shape(shape)
    return 0


cdef inline int add_box(TreeWalk* walk, Box box) except -1 nogil:
    reserve(&walk.boxes, &walk.box_capacity, walk.box_count + 1, sizeof(Box))
    walk.boxes[walk.box_count] = box
    walk.box_count += 1
    return 0


cdef int visit_overlapping_any(TreeWalk* walk, uint32_t number, size_t base, size_t count) except -1 nogil:
    """Visits each range once, however many boxes it overlaps. Only the boxes that reach a subtree go down it."""
    cdef const KeyRange* top
    cdef Box box
    while number and count > 1:
        top = range_at(walk.index, number)
        spend(&walk.message.timer, count // 2)
        count = move_to_front(walk.boxes + base, count, &top.extent)
        if move_to_front(walk.boxes + base, count, &top.box) and visit(walk, top.node):
            return 1
        if visit_overlapping_any(walk, top.left, base, count):
            return 1
        number = top.right
    if count == 0:
        return 0
    box = walk.boxes[base]  # a copy, as a visit may move the boxes
    return visit_overlapping(walk, number, &box)


cdef inline size_t move_to_front(Box* boxes, size_t count, const Box* wanted) noexcept nogil:
    """Moves the boxes that overlap `wanted` to the front, and counts them."""
    cdef size_t moved = 0, at
    for at in range(count):
        if overlaps(&boxes[at], wanted):
            boxes[moved], boxes[at] = boxes[at], boxes[moved]
            moved += 1
    return moved


cdef int visit_overlapping(TreeWalk* walk, uint32_t number, const Box* box) except -1 nogil:
    cdef const KeyRange* top
    while number:
        top = range_at(walk.index, number)
        if not overlaps(&top.extent, box):
            break
        if top.left and visit_overlapping(walk, top.left, box):
            return 1
        if overlaps(&top.box, box) and visit(walk, top.node):
            return 1
        number = top.right
    return 0
