# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Growing arrays, pools and arenas. Every allocation that fails raises MemoryError."""

from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memset


cdef int grow(void* array, size_t* capacity, size_t wanted, size_t size) except -1 nogil:
    cdef size_t larger = max(wanted, capacity[0] + capacity[0] // 2 + 16)
    cdef char* items = <char*>realloc((<void**>array)[0], larger * size)
    if items == NULL:
        raise MemoryError
    memset(items + capacity[0] * size, 0, (larger - capacity[0]) * size)
    (<void**>array)[0], capacity[0] = items, larger
    return 0


cdef int reserve_items(Pool* pool, size_t extra, size_t size) except -1:
    """Makes room for `extra` calls of `take`."""
    return reserve(&pool.items, &pool.capacity, pool.count + extra + 1, size)


cdef uint32_t take(Pool* pool, size_t size) noexcept:
    """Takes a zeroed item from the pool, and returns its number."""
    cdef uint32_t number = pool.vacant
    cdef char* item = <char*>pool.items + number * size
    pool.count += 1
    if number == 0:
        pool.highest += 1
        return pool.highest
    pool.vacant = (<uint32_t*>item)[0]
    memset(item, 0, size)
    return number


cdef void give_back(Pool* pool, uint32_t number, size_t size) noexcept:
    (<uint32_t*>(<char*>pool.items + number * size))[0] = pool.vacant
    pool.vacant = number
    pool.count -= 1
    if pool.count == 0:
        free(pool.items)
        memset(pool, 0, sizeof(Pool))


cdef int add_block(Arena* arena, size_t wanted) except -1 nogil:
    cdef size_t size = max(wanted, 2 * arena.size, <size_t>16384)
    cdef char* block = <char*>malloc(size + 8)
    if block == NULL:
        raise MemoryError
    (<char**>block)[0] = arena.block
    arena[0] = Arena(block + 8, size, block, size)
    return 0


cdef void free_blocks(char* block) noexcept nogil:
    cdef char* older
    while block:
        older = (<char**>block)[0]
        free(block)
        block = older
