from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..support.boxes cimport Box
from ..support.memory cimport NumberList
from ..values.message cimport LoadedMessage
from .tree cimport KeyTree

cdef struct TreeWalk:
    const KeyTree* index
    NumberList tops  # the nodes of the partitions that are searched
    NumberList direct  # handles that are verified without a search; there are then no `tops`
    uint8_t* allowed  # by handle; if `restricted`, only these are verified
    size_t allowed_capacity
    bint restricted
    LoadedMessage message
    uint64_t* tried  # by handle, the stamp of the last message that the query was a candidate for
    size_t tried_capacity
    Box* boxes  # a stack of those that ranges are being searched for
    size_t box_count
    size_t box_capacity
    uint64_t candidates
    bint one_is_enough
    NumberList found

cdef int visit(TreeWalk* walk, uint32_t number) except -1 nogil
cdef int visit_chosen(TreeWalk* walk) except -1 nogil


cdef inline int find_matches(TreeWalk* walk) except -1 nogil:
    """Appends the handles of the queries that match the loaded message to `found`."""
    return visit(walk, walk.tops.items[0]) if walk.tops.count == 1 else visit_chosen(walk)
