# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Lays out the shapes of places/shapes.py for compiled code."""

from ..support.boxes cimport extend

from itertools import pairwise

from ....places import Circle


cdef size_t shape_size(size_t count) noexcept nogil:
    cdef size_t leaves = 1
    while leaves * LEAF_EDGES < count:
        leaves *= 2
    return sizeof(Shape) + count * sizeof(Edge) + (2 * leaves - 2) * sizeof(Box)


cdef Shape* finish_shape(Shape* shape, ShapeKind kind, size_t count) noexcept nogil:
    """Completes a shape whose edges have been written, and ends the place after it. Returns that end."""
    shape.kind, shape.count, shape.size = kind, count, shape_size(count)
    enclose(shape, 1, 0, count)
    next_shape(shape).kind = END
    return next_shape(shape)


cdef Box* enclose(Shape* shape, size_t number, size_t first, size_t count) noexcept nogil:
    cdef Box* box = box_at(shape, number)
    cdef Box one
    cdef size_t at
    if count > LEAF_EDGES:
        box[0] = enclose(shape, 2 * number, first, count // 2)[0]
        extend(box, enclose(shape, 2 * number + 1, first + count // 2, count - count // 2))
        return box
    box[0] = box_of(edges_of(shape) + first)
    for at in range(first + 1, first + count):
        one = box_of(edges_of(shape) + at)
        extend(box, &one)
    return box


cpdef bytes packed(tuple place):
    cdef list edges = [listed_edges(each) for each in place]
    cdef bytearray memory = bytearray(sum([shape_size(len(some)) for some in edges]) + sizeof(Shape))
    cdef Shape* shape = <Shape*><char*>memory
    cdef Edge* edge
    for each, some in zip(place, edges):
        edge = edges_of(shape)
        for start, end in some:
            (edge.start.y, edge.start.x), (edge.end.y, edge.end.x) = start, end
            edge += 1
        finish_shape(shape, CIRCLE if isinstance(each, Circle) else AREA if each.is_area else LINE, len(some))
        shape.box.low, shape.box.high, shape.box.west, shape.box.east = each.bounds
        shape = next_shape(shape)
    return bytes(memory)


def listed_edges(shape):
    if isinstance(shape, Circle):
        return [(shape.start, (0, shape.radius))]
    return [edge for path in shape.paths for edge in pairwise(path)]
