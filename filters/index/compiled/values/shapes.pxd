# A place is a run of shapes in one block of memory, and ends with one of the kind END.

from libc.stdint cimport uint32_t

from ..support.boxes cimport Box

cdef enum ShapeKind:
    END, LINE, AREA, CIRCLE

cdef enum:
    LEAF_EDGES = 8

cdef struct Point:
    double y  # latitude
    double x

cdef struct Edge:
    Point start
    Point end  # a circle has one edge: `start` is its centre, and `end.x` its radius

cdef struct Shape:
    # Its edges follow it, and then a tree of boxes. Box 1 is around all the edges, and is `box` here. Boxes 2n
    # and 2n + 1 are around the halves of the edges in box n, down to LEAF_EDGES.
    ShapeKind kind
    uint32_t count  # of edges
    size_t size  # in bytes, with all that follows it
    Box box

cdef size_t shape_size(size_t count) noexcept nogil
cdef Shape* finish_shape(Shape* shape, ShapeKind kind, size_t count) noexcept nogil
cpdef bytes packed(tuple place)


cdef inline Edge* edges_of(const Shape* shape) noexcept nogil:
    return <Edge*>(shape + 1)


cdef inline Box* box_at(const Shape* shape, size_t number) noexcept nogil:
    return <Box*>&shape.box if number == 1 else <Box*>(edges_of(shape) + shape.count) + number - 2


cdef inline Shape* next_shape(const Shape* shape) noexcept nogil:
    return <Shape*>(<char*>shape + shape.size)


cdef inline Box box_of(const Edge* edge) noexcept nogil:
    cdef Point start = edge.start, end = edge.end
    return Box(min(start.y, end.y), max(start.y, end.y), min(start.x, end.x), max(start.x, end.x))
