# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Reads the usual spellings of points, boxes and polygons, as the package `places` does. Python reads the rest.

Each `take` function first skips white space. A function that fails has only found that the text is unusual.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libc.string cimport memchr, memcmp, memcpy, strlen

from ....scan.lexical cimport Cursor, is_space
from ....scan.records cimport HEADER, MEMBER, OBJECT, Record
from ..support.bits cimport is_digit
from ..support.memory cimport arena_alloc
from ..support.timer cimport PYTHON_EFFORT, check_long_step, spend
from .message cimport HAS_PLACE, NONE, Text, Value, scratch, text_of
from .shapes cimport AREA, END, LINE, Edge, Point, ShapeKind, edges_of, finish_shape, packed, shape_size

from ....places import read_place

cdef enum:
    MAX_DIGITS = 19

cdef double[MAX_DIGITS + 1] TENS = [10.0 ** <object>power for power in range(MAX_DIGITS + 1)]
cdef double PYTHON_BYTE_SECONDS = 1e-6

cdef struct PlaceReader:
    Cursor at
    Cursor end
    bint is_json
    Edge* edges
    size_t count  # of edges. The next one has its start already
    ShapeKind kind


cdef const PlaceValue* place_of(LoadedMessage* message, uint32_t record) except NULL nogil:
    cdef Value* value = &message.values[record]
    if value.known & HAS_PLACE:
        return <PlaceValue*>value.place
    cdef PlaceValue* place = <PlaceValue*>arena_alloc(&message.arena, sizeof(PlaceValue))
    cdef const Record* span = &message.records[record]
    cdef bint has_coordinates = find_coordinates(message, record, place.coordinates)
    cdef Text text
    place.is_structured, place.shapes = has_coordinates or span.flags & (OBJECT | MEMBER), NULL
    if has_coordinates:
        place.shapes = read_coordinates(message, place.coordinates)
    else:
        text = Text(message.text.start + span.start, span.end - span.start)
        if span.flags & MEMBER:  # the object that a dotted key stands for has one member, so it is no GeoJSON
            text.length = 0
        elif not place.is_structured:
            text = text_of(message, record)[0]
        if may_be_place(text):
            place.shapes = read_spelling(message, text, place.is_structured)
    if place.shapes == NULL and (has_coordinates or may_be_place(text)):
        call_python(message, record, place)
    value.place = place
    value.known |= HAS_PLACE
    return place


cdef bint find_coordinates(LoadedMessage* message, uint32_t record, uint32_t* found) except -1 nogil:
    cdef int depth = message.records[record].depth, axis
    cdef uint32_t below = record + 1
    cdef const Record* child
    found[0] = found[1] = NONE
    while below < message.count and message.records[below].parent >= <int>record:
        child = &message.records[below]
        axis = message.axes[child.name] if child.name < message.axes_count else 0
        if axis and child.depth == depth + 1 and found[axis - 1] == NONE and not child.flags & HEADER:
            found[axis - 1] = below
        below += 1
    spend(&message.timer, (below - record) // 4)
    if found[1] == NONE:
        found[0] = NONE
    return found[0] != NONE


cdef inline bint may_be_place(Text text) noexcept nogil:
    return text.length and (
        is_digit(text.start[0]) or text.start[0] in b"+-.{" or memchr(text.start, c'(', text.length) != NULL
    )


cdef object python_place(LoadedMessage* message, uint32_t record, const PlaceValue* place):
    cdef const Record* span = &message.records[record]
    message.used_python = True
    if place.coordinates[0] != NONE:
        text = as_bytes(message, place.coordinates[0]) + b"," + as_bytes(message, place.coordinates[1])
    else:
        text = message.text.start[span.start:span.end] if place.is_structured else as_bytes(message, record)
    check_long_step(&message.timer, len(text) * PYTHON_BYTE_SECONDS)
    shapes = read_place(text.decode())
    spend(&message.timer, PYTHON_EFFORT + 20 * len(text))
    return shapes


cdef bytes as_bytes(LoadedMessage* message, uint32_t record):
    cdef const Text* text = text_of(message, record)
    return text.start[:text.length]


cdef int call_python(LoadedMessage* message, uint32_t record, PlaceValue* place) except -1 with gil:
    cdef bytes memory
    shapes = python_place(message, record, place)
    if shapes:
        memory = packed(shapes)
        place.shapes = <Shape*>memcpy(arena_alloc(&message.arena, len(memory)), <char*>memory, len(memory))
    return 0


cdef const Shape* keep(LoadedMessage* message, const Edge* edges, size_t count, ShapeKind kind) except NULL nogil:
    cdef Shape* shape = <Shape*>arena_alloc(&message.arena, shape_size(count) + sizeof(Shape))
    memcpy(edges_of(shape), edges, count * sizeof(Edge))
    finish_shape(shape, kind, count)
    return shape


cdef const Shape* read_coordinates(LoadedMessage* message, const uint32_t* records) except? NULL nogil:
    cdef Edge edge
    if not (
        read_number(text_of(message, records[0]), &edge.start.y)
        and read_number(text_of(message, records[1]), &edge.start.x)
        and is_on_earth(edge.start)
    ):
        return NULL
    edge.end = edge.start
    return keep(message, &edge, 1, LINE)


cdef inline bint read_number(const Text* text, double* number) noexcept nogil:
    cdef PlaceReader reader = PlaceReader(text.start, text.start + text.length, False, NULL, 0, LINE)
    return take_number(&reader, number) and reader.at == reader.end


cdef const Shape* read_spelling(LoadedMessage* message, Text text, bint is_json) except? NULL nogil:
    # A point takes at least four bytes, and a ring may need one more edge to close it.
    cdef Edge* edges = <Edge*>((<size_t>scratch(message, (text.length // 3 + 6) * sizeof(Edge)) + 7) & ~<size_t>7)
    cdef PlaceReader reader = PlaceReader(text.start, text.start + text.length, is_json, edges, 0, LINE)
    cdef bint understood
    if is_json:
        understood = read_geojson(&reader)
    elif take(&reader, "POINT"):
        understood = take(&reader, "(") and read_point(&reader) and take(&reader, ")")
    elif take(&reader, "POLYGON"):
        understood = read_rings(&reader)
    else:
        understood = read_latitude_first(&reader)
    spend(&message.timer, text.length // 4)
    return keep(message, edges, reader.count, reader.kind) if understood and reader.at == reader.end else NULL


cdef bint read_latitude_first(PlaceReader* reader) noexcept nogil:
    cdef bint has_commas = memchr(reader.at, c',', reader.end - reader.at) != NULL
    cdef size_t points = 0
    cdef Point point
    while points == 0 or take_space(reader):
        if not (
            take_number(reader, &point.y)
            and (take(reader, ",") if has_commas else take_space(reader))
            and take_number(reader, &point.x)
            and is_on_earth(point)
        ) or (points and fabs(point.x - reader.edges[reader.count].start.x) > 180):
            return False
        add_point(reader, point, points == 0)
        points += 1
    if points == 1:
        add_point(reader, point, False)
        return True
    if points == 2:
        return make_box(reader, reader.edges.start, point)
    return fabs(point.x - reader.edges.start.x) <= 180 and close_ring(reader, 0)


cdef bint make_box(PlaceReader* reader, Point low, Point high) noexcept nogil:
    reader.count = 0
    add_point(reader, Point(low.y, high.x), False)
    add_point(reader, high, False)
    add_point(reader, Point(high.y, low.x), False)
    return close_ring(reader, 0) and low.y <= high.y and low.x <= high.x


cdef bint read_geojson(PlaceReader* reader) noexcept nogil:
    """Reads an object that has a type and coordinates, in either order, and nothing else."""
    if not take(reader, "{"):
        return False
    cdef ShapeKind named = take_type(reader)
    if (named and not take(reader, ",")) or not (take(reader, '"coordinates"') and take(reader, ":")):
        return False
    cdef Cursor start = reader.at
    if not read_point(reader):
        reader.at = start
        if not read_rings(reader):
            return False
    if not named and take(reader, ","):
        named = take_type(reader)
    return named == reader.kind and take(reader, "}")


cdef ShapeKind take_type(PlaceReader* reader) noexcept nogil:
    cdef Cursor start = reader.at
    if take(reader, '"type"') and take(reader, ":"):
        if take(reader, '"Point"'):
            return LINE
        if take(reader, '"Polygon"'):
            return AREA
    reader.at = start
    return END


cdef bint read_rings(PlaceReader* reader) noexcept nogil:
    cdef const char* opening = "("
    cdef const char* closing = ")"
    if reader.is_json:
        opening, closing = "[", "]"
    cdef size_t first, points
    cdef Point point
    if not take(reader, opening):
        return False
    while reader.count == 0 or take(reader, ","):
        first, points = reader.count, 0
        while take(reader, ",") if points else take(reader, opening):
            if not read_position(reader, &point):
                return False
            add_point(reader, point, points == 0)
            points += 1
        if not (points >= 3 and take(reader, closing) and close_ring(reader, first)):
            return False
    return take(reader, closing)


cdef bint read_point(PlaceReader* reader) noexcept nogil:
    if not read_position(reader, &reader.edges.start):
        return False
    add_point(reader, reader.edges.start, False)
    return True


cdef bint read_position(PlaceReader* reader, Point* point) noexcept nogil:
    cdef double height
    if not reader.is_json:
        return take_number(reader, &point.x) and take_space(reader) and take_number(reader, &point.y) and is_on_earth(point[0])
    return (
        take(reader, "[") and take_number(reader, &point.x) and take(reader, ",") and take_number(reader, &point.y)
        and (not take(reader, ",") or take_number(reader, &height))
        and take(reader, "]") and is_on_earth(point[0])
    )


cdef inline void add_point(PlaceReader* reader, Point point, bint is_first) noexcept nogil:
    if not is_first:
        reader.edges[reader.count].end = point
        reader.count += 1
    reader.edges[reader.count].start = point


cdef bint close_ring(PlaceReader* reader, size_t first) noexcept nogil:
    cdef Point start = reader.edges[first].start, last = reader.edges[reader.count].start
    if start.x != last.x or start.y != last.y:
        add_point(reader, start, False)
    reader.kind = AREA
    return True


cdef inline bint is_on_earth(Point point) noexcept nogil:
    return fabs(point.y) <= 90 and fabs(point.x) <= 180


cdef inline bint take_space(PlaceReader* reader) noexcept nogil:
    cdef Cursor start = reader.at
    while reader.at < reader.end and is_space(reader.at[0]):
        reader.at += 1
    return reader.at > start


cdef inline bint take(PlaceReader* reader, const char* text) noexcept nogil:
    cdef Py_ssize_t length = strlen(text)
    take_space(reader)
    if reader.end - reader.at < length or memcmp(reader.at, text, length):
        return False
    reader.at += length
    return True


cdef bint take_number(PlaceReader* reader, double* number) noexcept nogil:
    """Reads a decimal without an exponent, and rounds it as Python does."""
    cdef bint negative = take(reader, "-")
    cdef uint64_t digits = 0
    cdef int count = 0, point = -1
    cdef char[48] spelling
    while reader.at < reader.end and count <= MAX_DIGITS:
        if is_digit(reader.at[0]):
            digits, count = digits * 10 + (reader.at[0] - c'0'), count + 1
        elif reader.at[0] == c'.' and point < 0:
            point = count
        else:
            break
        reader.at += 1
    if not 0 < count <= MAX_DIGITS:
        return False
    cdef int decimals = count - point if point >= 0 else 0
    if digits >> 53:  # without a decimal point, the locale does not matter
        snprintf(spelling, sizeof(spelling), "%llue-%d", <unsigned long long>digits, decimals)
        number[0] = strtod(spelling, NULL)
    else:
        number[0] = digits / TENS[decimals]
    if negative:
        number[0] = -number[0]
    return True
