from libc.stdint cimport uint32_t

# All zeros is the empty state of each of these.

cdef struct NumberList:
    # A growing list.
    uint32_t* items
    size_t count
    size_t capacity

cdef struct Pool:
    # Items of one size, known by numbers from 1. Taking an item may move all the others.
    void* items
    size_t capacity
    uint32_t highest
    uint32_t vacant  # the first of a chain of items that were given back
    uint32_t count

cdef struct Arena:
    # Memory for one message, given back all at once.
    char* next
    size_t left
    char* block  # starts with the address of the block before it
    size_t size

cdef int grow(void* array, size_t* capacity, size_t wanted, size_t size) except -1 nogil
cdef int reserve_items(Pool* pool, size_t extra, size_t size) except -1
cdef uint32_t take(Pool* pool, size_t size) noexcept
cdef void give_back(Pool* pool, uint32_t number, size_t size) noexcept
cdef int add_block(Arena* arena, size_t wanted) except -1 nogil
cdef void free_blocks(char* block) noexcept nogil


cdef inline int reserve(void* array, size_t* capacity, size_t wanted, size_t size) except -1 nogil:
    """Makes the array, given by the address of its pointer, hold `wanted` items. New ones are zero."""
    return 0 if wanted <= capacity[0] else grow(array, capacity, wanted, size)


cdef inline int append(NumberList* numbers, uint32_t number) except -1 nogil:
    reserve(&numbers.items, &numbers.capacity, numbers.count + 1, sizeof(uint32_t))
    numbers.items[numbers.count] = number
    numbers.count += 1
    return 0


cdef inline void* arena_alloc(Arena* arena, size_t size) except NULL nogil:
    size = (size + 8) & ~<size_t>7
    if size > arena.left:
        add_block(arena, size)
    arena.next += size
    arena.left -= size
    return arena.next - size


cdef inline void rewind(Arena* arena) noexcept nogil:
    """Gives everything back, and keeps the newest block, which is the largest."""
    if arena.block == NULL:
        return
    cdef char** older = <char**>arena.block
    if older[0]:
        free_blocks(older[0])
        older[0] = NULL
    arena.next, arena.left = arena.block + 8, arena.size
