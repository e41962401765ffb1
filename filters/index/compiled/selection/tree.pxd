from cpython.ref cimport PyObject
from libc.stdint cimport uint16_t, uint32_t

from ..support.hash_table cimport HashTable, get
from ..support.memory cimport Pool
from ..verification.checks cimport Check
from ..verification.store cimport CheckStore
from .labels cimport CODES, pair
from .ranges cimport KeyRange

cdef enum:
    TOP = 1  # its children are the partitions, labelled by their numbers

cdef enum Children:
    BRANCHES, PATH_BRANCHES, KEYS, RANGES, PARTITIONS

cdef struct TreeNode:
    uint32_t label  # among its siblings: a branch's label, a key's hash, or the number of a range
    uint32_t parent
    uint32_t first  # child; in a branch of ranges, the top of their set
    uint32_t next
    uint32_t previous
    uint32_t count  # of children
    uint32_t entries  # the first of the queries that are filed here
    Children children
    const Check* subject  # the path or formula that a branch of ranges is about, if not all of a name

cdef struct QueryEntry:
    uint32_t query
    uint32_t node
    uint32_t next
    uint32_t previous
    uint32_t other  # the same query's next entry

cdef struct Filed:
    const Check* check
    uint32_t entries

cdef struct KeyTree:
    Pool nodes
    Pool ranges
    Pool entries
    Filed* queries  # by handle
    size_t query_capacity
    HashTable edges  # a node's child by label, once it has several
    HashTable uses  # of each key, by its branch's label and its own
    uint32_t[CODES] branches  # how many there are with each code
    uint16_t[CODES] codes  # those with any
    uint32_t code_count
    PyObject* patterns  # a PatternSet for each name's number


cdef class Tree:
    cdef KeyTree index
    cdef dict numbers
    cdef CheckStore checks
    cdef object patterns

    cdef uint32_t branch_label(self, key) except? 0
    cdef uint32_t follow(self, uint32_t node, key) except 0
    cdef uint32_t follow_range(self, uint32_t node, key, uint32_t label) except 0


cdef uint32_t handle_of(const KeyTree* index, uint32_t account) noexcept


cdef inline TreeNode* node_at(const KeyTree* index, uint32_t number) noexcept nogil:
    return <TreeNode*>index.nodes.items + number


cdef inline KeyRange* range_at(const KeyTree* index, uint32_t number) noexcept nogil:
    return <KeyRange*>index.ranges.items + number


cdef inline QueryEntry* entry_at(const KeyTree* index, uint32_t number) noexcept nogil:
    return <QueryEntry*>index.entries.items + number


cdef inline uint32_t child_of(const KeyTree* index, uint32_t parent, uint32_t label) noexcept nogil:
    cdef const TreeNode* node = node_at(index, parent)
    if node.count == 1:
        return node.first if node_at(index, node.first).label == label else 0
    return get(&index.edges, pair(parent, label))
