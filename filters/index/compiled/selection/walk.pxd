from libc.stdint cimport uint64_t

from ..support.memory cimport Numbers
from ..values.message cimport Message
from .tree cimport Index

cdef struct Walk:
    const Index* index
    Message message
    uint64_t* tried  # by handle, the stamp of the last message that the query was a candidate for
    size_t tried_capacity
    uint64_t candidates
    bint one_is_enough
    Numbers found

# Appends the handles of the queries that match the loaded message to `found`.
cdef int find_matches(Walk* walk) except -1 nogil
