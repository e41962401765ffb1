from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..support.hash_table cimport Table, get
from ..support.memory cimport Pool
from ..verification.checks cimport Check, Path
from .ranges cimport Range

cdef enum:  # Lookup, in keys.py, and one more: the fans of all paths that end in one name
    EQUAL, WORD, PREFIX, FRAGMENT, PRESENT, RANGE, PATHS

cdef enum:
    TOP = 1  # its children are the partitions, labelled by their numbers
    CODES = 128  # a fan's label is its name's or path's number * CODES + lookup * VARIANTS + variant
    VARIANTS = 16

cdef enum Children:
    FANS, PATH_FANS, KEYS, RANGES, PARTITIONS

cdef struct Node:
    uint32_t label  # among its siblings: a fan's label, a key's hash, or the number of a range
    uint32_t parent
    uint32_t first  # child; in a fan of ranges, the top of their set
    uint32_t next
    uint32_t previous
    uint32_t count  # of children
    uint32_t entries  # the first of the queries that are filed here
    Children children
    const Path* path  # whose values a fan of ranges is about, if not all of a name

cdef struct Entry:
    uint32_t query
    uint32_t node
    uint32_t next
    uint32_t previous
    uint32_t other  # the same query's next entry

cdef struct Filed:
    const Check* check
    uint32_t entries

cdef struct Index:
    Pool nodes
    Pool ranges
    Pool entries
    Filed* queries  # by handle
    size_t query_capacity
    Table edges  # a node's child by label, once it has several
    Table uses  # of each key, by its fan's label and its own
    uint32_t[CODES] fans  # how many there are with each code
    uint8_t[CODES] codes  # those with any
    uint32_t code_count


cdef class Tree:
    cdef Index index
    cdef dict numbers

    cdef uint32_t fan_label(self, key) except? 0
    cdef uint32_t follow(self, uint32_t node, key, paths) except 0


cdef inline Node* node_at(const Index* index, uint32_t number) noexcept nogil:
    return <Node*>index.nodes.items + number


cdef inline Range* range_at(const Index* index, uint32_t number) noexcept nogil:
    return <Range*>index.ranges.items + number


cdef inline Entry* entry_at(const Index* index, uint32_t number) noexcept nogil:
    return <Entry*>index.entries.items + number


cdef inline uint64_t pair(uint32_t upper, uint32_t label) noexcept nogil:
    return (<uint64_t>upper + 1) << 32 | label


cdef inline uint32_t child_of(const Index* index, uint32_t parent, uint32_t label) noexcept nogil:
    cdef const Node* node = node_at(index, parent)
    if node.count == 1:
        return node.first if node_at(index, node.first).label == label else 0
    return get(&index.edges, pair(parent, label))
