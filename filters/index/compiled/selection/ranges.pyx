# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Sets of ranges, sorted by their bounds, that change in logarithmic time.

A set is a treap: a search tree that is also a heap by a hash of each range's number, and so stays shallow in
any order of arrival. Each range knows the extremes below it, so a search skips what lies to one side.
"""

from ..support.bits cimport hash_pair
from ..support.hash_table cimport SEED


cdef inline bint outranks(uint32_t one, uint32_t other) noexcept:
    return hash_pair(one, 0, SEED) > hash_pair(other, 0, SEED)


cdef inline bint follows(const Range* one, double low, double high) noexcept:
    return one.low > low or (one.low == low and one.high > high)


cdef uint32_t mend(Range* ranges, uint32_t top) noexcept:
    cdef Range* this = &ranges[top]
    this.lowest = ranges[this.left].lowest if this.left else this.low
    this.highest = this.high
    if this.left:
        this.highest = max(this.highest, ranges[this.left].highest)
    if this.right:
        this.highest = max(this.highest, ranges[this.right].highest)
    return top


cdef uint32_t find_range(const Range* ranges, uint32_t top, double low, double high) noexcept:
    while top and (ranges[top].low != low or ranges[top].high != high):
        top = ranges[top].left if follows(&ranges[top], low, high) else ranges[top].right
    return top


cdef uint32_t insert_range(Range* ranges, uint32_t top, uint32_t new) noexcept:
    """Returns the set's new top."""
    cdef uint32_t child
    if top == 0:
        return mend(ranges, new)
    if follows(&ranges[top], ranges[new].low, ranges[new].high):
        child = ranges[top].left = insert_range(ranges, ranges[top].left, new)
        if not outranks(child, top):
            return mend(ranges, top)
        ranges[top].left, ranges[child].right = ranges[child].right, top
    else:
        child = ranges[top].right = insert_range(ranges, ranges[top].right, new)
        if not outranks(child, top):
            return mend(ranges, top)
        ranges[top].right, ranges[child].left = ranges[child].left, top
    mend(ranges, top)
    return mend(ranges, child)


cdef uint32_t remove_range(Range* ranges, uint32_t top, uint32_t old) noexcept:
    """Returns the set's new top."""
    if top == old:
        return join(ranges, ranges[top].left, ranges[top].right)
    if follows(&ranges[top], ranges[old].low, ranges[old].high):
        ranges[top].left = remove_range(ranges, ranges[top].left, old)
    else:
        ranges[top].right = remove_range(ranges, ranges[top].right, old)
    return mend(ranges, top)


cdef uint32_t join(Range* ranges, uint32_t left, uint32_t right) noexcept:
    if left == 0 or right == 0:
        return left or right
    if outranks(left, right):
        ranges[left].right = join(ranges, ranges[left].right, right)
        return mend(ranges, left)
    ranges[right].left = join(ranges, left, ranges[right].left)
    return mend(ranges, right)
