from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..support.hash_table cimport HashTable, get
from ..support.memory cimport Pool
from ..verification.checks cimport Check, Path

cdef enum:  # Lookup, in keys.py, and one more: the branches of all paths that end in one name
    EQUAL, WORD, PREFIX, FRAGMENT, PRESENT, RANGE, PATHS

cdef enum:
    TOP = 1  # its children are the partitions, labelled by their numbers
    CODES = 128  # a branch's label is its name's or path's number * CODES + lookup * VARIANTS + variant
    VARIANTS = 16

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
    const Path* path  # whose values a branch of ranges is about, if not all of a name

cdef struct KeyRange:
    uint32_t left
    uint32_t right
    uint32_t node  # where the tree goes on for a message in this range
    double low
    double high
    double lowest  # of this range and all below it
    double highest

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
    uint8_t[CODES] codes  # those with any
    uint32_t code_count


cdef class Tree:
    cdef KeyTree index
    cdef dict numbers

    cdef uint32_t branch_label(self, key) except? 0
    cdef uint32_t follow(self, uint32_t node, key, paths) except 0


cdef uint32_t handle_of(const KeyTree* index, uint32_t account) noexcept


cdef inline TreeNode* node_at(const KeyTree* index, uint32_t number) noexcept nogil:
    return <TreeNode*>index.nodes.items + number


cdef inline KeyRange* range_at(const KeyTree* index, uint32_t number) noexcept nogil:
    return <KeyRange*>index.ranges.items + number


cdef inline QueryEntry* entry_at(const KeyTree* index, uint32_t number) noexcept nogil:
    return <QueryEntry*>index.entries.items + number


cdef inline uint64_t pair(uint32_t upper, uint32_t label) noexcept nogil:
    return (<uint64_t>upper + 1) << 32 | label


cdef inline uint32_t child_of(const KeyTree* index, uint32_t parent, uint32_t label) noexcept nogil:
    cdef const TreeNode* node = node_at(index, parent)
    if node.count == 1:
        return node.first if node_at(index, node.first).label == label else 0
    return get(&index.edges, pair(parent, label))
