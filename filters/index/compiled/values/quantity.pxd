# A number or a time in a form that compares as two integers. quantities.py defines the forms.

from libc.stdint cimport int64_t, uint64_t

cdef enum:  # LiteralKind, in filters/tree.py
    TEXT, NUMBER, BOOLEAN, DATE, TIME, INSTANT, FROM_NOW

cdef enum Certainty:
    UNREADABLE
    EXACT
    ROUGH     # digits were cut off: it keeps its order against all but an equal quantity
    DOUBTFUL  # compiled code cannot tell, so Python must read it

cdef struct Quantity:
    int64_t major
    uint64_t minor
    Certainty state

cdef struct Moment:
    Quantity date
    Quantity time
    Quantity instant


cdef inline int compare(const Quantity* one, const Quantity* other) noexcept nogil:
    if one.major != other.major:
        return -1 if one.major < other.major else 1
    return (one.minor > other.minor) - (one.minor < other.minor)


cdef inline double rank(const Quantity* quantity) noexcept nogil:
    """Returns a double that is coarser than the quantity, and never in the opposite order."""
    return <double>quantity.major + <double><int64_t>(quantity.minor >> 11) / 9007199254740992.0


cdef inline Quantity from_python(object quantity) except *:
    if quantity is None:
        return Quantity(0, 0, UNREADABLE)
    return Quantity(quantity.major, quantity.minor, EXACT if quantity.exact else ROUGH)
