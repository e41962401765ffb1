# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""A sorted set of ranges, in which each knows the extent of all those below it.

It is a treap: a search tree that is also a heap by a hash of each range's number, and so stays shallow.
"""

from libc.math cimport log2

from ..support.bits cimport hash_pair
from ..support.boxes cimport extend
from ..support.hash_table cimport SEED


cdef enum:
    GRID_BITS = 30


cdef uint64_t order_on_map(const Box* box) noexcept:
    """Orders boxes by their rough size, and then along a Hilbert curve. So most subtrees have a small extent."""
    cdef uint64_t side = 1 << GRID_BITS, half = side // 2, right, up
    cdef uint64_t x = <uint64_t>(min(max((box.west + box.east) / 720 + 0.5, 0), 1) * (side - 1))
    cdef uint64_t y = <uint64_t>(((box.low + box.high) / 720 + 0.25) * (side - 1))
    cdef uint64_t order = <uint64_t>(log2(1 + 100 * max(box.high - box.low, box.east - box.west)) / 4)
    while half:
        right, up = x & half != 0, y & half != 0
        order = order << 2 | (3 * right) ^ up
        if not up:
            x, y = (side - 1 - y, side - 1 - x) if right else (y, x)
        half //= 2
    return order


cdef inline bint outranks(uint32_t one, uint32_t other) noexcept:
    return hash_pair(one, 0, SEED) > hash_pair(other, 0, SEED)


cdef inline bint follows(const KeyRange* one, const KeyRange* other) noexcept:
    if one.order != other.order:
        return one.order > other.order
    if one.box.low != other.box.low:
        return one.box.low > other.box.low
    if one.box.high != other.box.high:
        return one.box.high > other.box.high
    return one.box.west > other.box.west if one.box.west != other.box.west else one.box.east > other.box.east


cdef uint32_t update_extent(KeyRange* ranges, uint32_t top) noexcept:
    cdef KeyRange* this = &ranges[top]
    this.extent = this.box
    if this.left:
        extend(&this.extent, &ranges[this.left].extent)
    if this.right:
        extend(&this.extent, &ranges[this.right].extent)
    return top


cdef uint32_t find_range(const KeyRange* ranges, uint32_t top, const KeyRange* wanted) noexcept:
    while top:
        if follows(&ranges[top], wanted):
            top = ranges[top].left
        elif follows(wanted, &ranges[top]):
            top = ranges[top].right
        else:
            break
    return top


cdef uint32_t insert_range(KeyRange* ranges, uint32_t top, uint32_t new) noexcept:
    cdef uint32_t child
    if top == 0:
        return update_extent(ranges, new)
    if follows(&ranges[top], &ranges[new]):
        child = ranges[top].left = insert_range(ranges, ranges[top].left, new)
        if not outranks(child, top):
            return update_extent(ranges, top)
        ranges[top].left, ranges[child].right = ranges[child].right, top
    else:
        child = ranges[top].right = insert_range(ranges, ranges[top].right, new)
        if not outranks(child, top):
            return update_extent(ranges, top)
        ranges[top].right, ranges[child].left = ranges[child].left, top
    update_extent(ranges, top)
    return update_extent(ranges, child)


cdef uint32_t remove_range(KeyRange* ranges, uint32_t top, uint32_t old) noexcept:
    if top == old:
        return join(ranges, ranges[top].left, ranges[top].right)
    if follows(&ranges[top], &ranges[old]):
        ranges[top].left = remove_range(ranges, ranges[top].left, old)
    else:
        ranges[top].right = remove_range(ranges, ranges[top].right, old)
    return update_extent(ranges, top)


cdef uint32_t join(KeyRange* ranges, uint32_t left, uint32_t right) noexcept:
    if left == 0 or right == 0:
        return left or right
    if outranks(left, right):
        ranges[left].right = join(ranges, ranges[left].right, right)
        return update_extent(ranges, left)
    ranges[right].left = join(ranges, left, ranges[right].left)
    return update_extent(ranges, right)
