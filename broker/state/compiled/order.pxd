from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t

cdef enum:
    BLOCK = 256  # entries that share one earliest expiry

cdef struct Stored:
    # One kept message. Its key, its bytes and its headers follow it in memory.
    const uint8_t* key
    uint32_t key_length
    uint32_t message_length
    uint32_t headers_length
    uint32_t entry  # its index in the order
    uint32_t room  # the size of its allocation
    int64_t ended  # the position that replaced it, if it is only retained for a snapshot; else 0
    double time

cdef struct OrderEntry:
    Stored* stored  # NULL once that has gone
    int64_t position
    double expiry

cdef struct Order:
    # All zeros is an empty order.
    OrderEntry* entries
    size_t count
    size_t capacity
    size_t used  # the entries that have a message
    size_t gap_start  # while it is being compacted, the entries from here up to `gap_end` are vacant
    size_t gap_end
    double* earliest  # for each block, a time before which none of its messages expires
    double first_expiry  # the same for all blocks
    bint shuffled

cdef int reserve_entries(Order* order, size_t extra) except -1
cdef void compact_some(Order* order, size_t steps) noexcept
cdef void sort_entries(Order* order) noexcept
cdef size_t first_after(const Order* order, int64_t position) noexcept


cdef inline void place(Order* order, size_t index, OrderEntry entry) noexcept:
    order.entries[index] = entry
    entry.stored.entry = index
    order.earliest[index // BLOCK] = min(order.earliest[index // BLOCK], entry.expiry)


cdef inline void append_entry(Order* order, Stored* stored, int64_t position, double expiry) noexcept:
    if order.count and position < order.entries[order.count - 1].position:
        order.shuffled = True
    if order.count % BLOCK == 0:
        order.earliest[order.count // BLOCK] = INFINITY
    place(order, order.count, OrderEntry(stored, position, expiry))
    order.first_expiry = min(order.first_expiry, expiry)
    order.count += 1
    order.used += 1


cdef inline void clear_entry(Order* order, const Stored* stored) noexcept:
    order.entries[stored.entry].stored = NULL
    order.used -= 1
