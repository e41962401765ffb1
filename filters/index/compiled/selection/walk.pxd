from libc.stdint cimport uint8_t, uint64_t

from ..support.memory cimport Numbers
from ..values.message cimport Message
from .tree cimport Index

cdef struct Walk:
    const Index* index
    Numbers tops  # the nodes of the partitions that are searched
    Numbers direct  # handles that are verified without a search
    uint8_t* allowed  # by handle; if `restricted`, only these are verified
    size_t allowed_capacity
    bint restricted
    Message message
    uint64_t* tried  # by handle, the stamp of the last message that the query was a candidate for
    size_t tried_capacity
    uint64_t candidates
    bint one_is_enough
    Numbers found

# Appends the handles of the queries that match the loaded message to `found`.
cdef int find_matches(Walk* walk) except -1 nogil
