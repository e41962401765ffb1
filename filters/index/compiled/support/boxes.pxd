# A box has two dimensions: latitude and longitude for a place. A range of one dimension leaves the second at 0.

cdef struct Box:
    double low
    double high
    double west
    double east


cdef inline bint overlaps(const Box* one, const Box* other) noexcept nogil:
    return (one.low <= other.high) & (other.low <= one.high) & (one.west <= other.east) & (other.west <= one.east)


cdef inline void extend(Box* box, const Box* other) noexcept nogil:
    box.low, box.high = min(box.low, other.low), max(box.high, other.high)
    box.west, box.east = min(box.west, other.west), max(box.east, other.east)
