# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Says whether two places share a point, as places/geometry.py does, which explains each step.

If a point is too close to an edge for floating point to tell its side, Python decides.
"""

from libc.math cimport INFINITY, M_PI, asin, cos, fabs, hypot, sin, sqrt

from ..support.boxes cimport Box, overlaps
from ..support.timer cimport Timer, spend
from ..values.message cimport note_unreadable
from ..values.places cimport PlaceValue, place_of, python_place
from ..values.quantity cimport TEXT
from ..values.shapes cimport AREA, CIRCLE, END, LEAF_EDGES, Edge, Point, Shape, box_at, box_of, edges_of, next_shape
from .checks cimport UNKNOWN, CompiledCheck

from ....places import geometry

cdef double ROUNDING = geometry.ROUNDING, UNDERFLOW = geometry.UNDERFLOW, SHORT_PIECE = geometry.SHORT_PIECE
cdef double DEGREE = M_PI / 180

cdef struct Search:
    # What one search among a shape's edges compares them with, and what it has found.
    Timer* timer
    const Shape* shape
    const Edge* edge
    Point point
    bint inside
    bint unsure

ctypedef bint (*EdgeTest)(Search* search, const Edge* edge) except -1 nogil


cdef int intersects(LoadedMessage* message, const Check* check, uint32_t record) except -1 nogil:
    cdef const PlaceValue* place = place_of(message, record)
    cdef Search search
    if place.shapes == NULL:
        note_unreadable(message, record, TEXT)
        return UNKNOWN
    search.timer, search.unsure = &message.timer, False
    cdef bint found = any_meet(&search, place.shapes, <const Shape*>check.text)
    if not search.unsure:
        return found
    with gil:
        return 1 if (<CompiledCheck>check.owner).decider(python_place(message, record, place)) else 0


cdef bint any_meet(Search* search, const Shape* one, const Shape* others) except -1 nogil:
    cdef const Shape* other
    while one.kind != END:
        other = others
        while other.kind != END:
            spend(search.timer, 1)
            if overlaps(&one.box, &other.box) and meet(search, one, other):
                return True
            other = next_shape(other)
        one = next_shape(one)
    return False


cdef bint meet(Search* search, const Shape* one, const Shape* other) except -1 nogil:
    if other.kind == CIRCLE or (one.kind != CIRCLE and one.count < other.count):
        one, other = other, one
    cdef const Edge* first = edges_of(one)
    if other.kind == CIRCLE:
        return distance(first.start, edges_of(other).start) <= first.end.x + edges_of(other).end.x
    if one.kind == CIRCLE:
        search.edge = first
        return holds(search, other, first.start) or any_edge(search, other, &one.box, reaches)
    if holds(search, one, edges_of(other).start):
        return True
    if other.box.low == other.box.high and other.box.west == other.box.east:
        return False
    search.shape = one
    return holds(search, other, first.start) or any_edge(search, other, &one.box, crosses_shape)


cdef inline bint any_edge(Search* search, const Shape* shape, const Box* near, EdgeTest test) except -1 nogil:
    """Applies a test to the edges whose own boxes overlap `near`, until one passes."""
    return any_edge_in(search, shape, near, test, 1, 0, shape.count)


cdef bint any_edge_in(
    Search* search, const Shape* shape, const Box* near, EdgeTest test, size_t number, size_t first, size_t count
) except -1 nogil:
    cdef Box box
    cdef size_t at
    if not overlaps(box_at(shape, number), near):
        return False
    if count > LEAF_EDGES:
        return any_edge_in(search, shape, near, test, 2 * number, first, count // 2) or any_edge_in(
            search, shape, near, test, 2 * number + 1, first + count // 2, count - count // 2
        )
    spend(search.timer, count)
    for at in range(first, first + count):
        box = box_of(edges_of(shape) + at)
        if overlaps(&box, near) and test(search, edges_of(shape) + at):
            return True
    return False


cdef bint holds(Search* search, const Shape* shape, Point point) except -1 nogil:
    cdef Box eastwards = Box(point.y, point.y, point.x, INFINITY)
    search.point, search.inside = point, False
    return any_edge(search, shape, &eastwards, passes_through) or (search.inside and shape.kind == AREA)


cdef bint passes_through(Search* search, const Edge* edge) except -1 nogil:
    """Says whether the edge passes through the point, and counts it if it passes to the east."""
    cdef Point point = search.point
    cdef int side = side_of(search, edge, point)
    if (edge.start.y > point.y) != (edge.end.y > point.y) and (side > 0) == (edge.end.y > edge.start.y):
        search.inside = not search.inside
    return side == 0 and min(edge.start.x, edge.end.x) <= point.x


cdef bint crosses_shape(Search* search, const Edge* edge) except -1 nogil:
    cdef Box box = box_of(edge)
    search.edge = edge
    return any_edge(search, search.shape, &box, crosses_edge)


cdef bint crosses_edge(Search* search, const Edge* edge) except -1 nogil:
    cdef const Edge* other = search.edge
    return (
        side_of(search, other, edge.start) * side_of(search, other, edge.end) <= 0
        and side_of(search, edge, other.start) * side_of(search, edge, other.end) <= 0
    )


cdef inline int side_of(Search* search, const Edge* edge, Point point) noexcept nogil:
    cdef double width = edge.end.x - edge.start.x, north = point.y - edge.start.y
    cdef double height = edge.end.y - edge.start.y, east = point.x - edge.start.x
    cdef double left = width * north, right = height * east
    if fabs(left - right) > ROUNDING * (fabs(left) + fabs(right)) + UNDERFLOW:
        return 1 if left > right else -1
    cdef bint both_zero = (width == 0 or north == 0) and (height == 0 or east == 0)
    search.unsure |= not (both_zero or (point.x == edge.end.x and point.y == edge.end.y))
    return 0


cdef bint reaches(Search* search, const Edge* edge) except -1 nogil:
    cdef const Edge* circle = search.edge
    if distance(circle.start, edge.start) <= circle.end.x:
        return True
    if edge.start.x == edge.end.x and edge.start.y == edge.end.y:
        return False
    return distance(circle.start, edge.end) <= circle.end.x or reaches_between(search, edge.start, edge.end)


cdef bint reaches_between(Search* search, Point start, Point end) except -1 nogil:
    cdef Point middle = Point((start.y + end.y) / 2, (start.x + end.x) / 2)
    cdef double radius = search.edge.end.x, gap = distance(search.edge.start, middle) - radius
    cdef double widest = cos(min(fabs(start.y), fabs(end.y)) * DEGREE) if start.y * end.y > 0 else 1
    cdef double half_length = hypot(end.y - start.y, (end.x - start.x) * widest) * DEGREE / 2
    spend(search.timer, 20)
    if gap <= 0 or half_length < max(gap, SHORT_PIECE * radius, 1e-12):
        return gap <= 0
    return reaches_between(search, start, middle) or reaches_between(search, middle, end)


cdef double distance(Point one, Point other) noexcept nogil:
    cdef double north = sin((other.y - one.y) * DEGREE / 2), east = sin((other.x - one.x) * DEGREE / 2)
    return 2 * asin(min(sqrt(north * north + cos(one.y * DEGREE) * cos(other.y * DEGREE) * east * east), 1))
