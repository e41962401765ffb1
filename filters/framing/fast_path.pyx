"""Frames and scans a run of ordinary messages in one pass.

A run stops before anything else, and leaves that to the framer. It holds no GIL and makes no object per message.
"""

from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr, memcmp, memcpy, memset

from ..scan.batch_scan cimport Scan, Scanned
from ..scan.formats cimport scan_any_in_run, scan_any_next_in_run
from ..scan.lexical cimport BAD, Cursor, is_letter, is_space, past_name, past_space, past_unicode, starts
from ..scan.names cimport Names
from ..scan.prolog cimport is_ascii, past_comment
from ..scan.scanner cimport DOUBTFUL, UNFINISHED, WHOLE, Outcome
from ..scan.templates cimport Template, begin_run
from ..scan.transcoding cimport inherit_encoding

from ..batch import Batch

cdef enum:
    RUN_BYTES = 4 << 20  # bounds the work of one call
    MAX_DECLARATIONS = 8 << 10
    MAX_HEADERS = 8 << 10

cdef array.array NO_BOUNDS = array.array("I")

cdef struct ByteSpan:
    Cursor start
    Cursor end


cdef inline ByteSpan span_of(bytes data):
    return ByteSpan(data, <Cursor>data + len(data))


cdef inline bint equals(Cursor start, Cursor end, ByteSpan other) noexcept nogil:
    return end - start == other.end - other.start and memcmp(start, other.start, end - start) == 0


cdef inline bint begins(Cursor start, Cursor end, ByteSpan word) noexcept nogil:
    """Whether the bytes are the start of a lower-case word, in any case."""
    cdef Py_ssize_t i
    for i in range(end - start):
        if (start[i] | 0x20 if is_letter(start[i]) else start[i]) != word.start[i]:
            return False
    return True


cdef class FastPath:
    """Frames runs of messages. Several threads may use it at once.

    Each method reads `data[start:stop]`. It returns a batch or None, where it stopped, and whether it stopped
    only because the input ran out.
    """

    cdef Names names
    cdef Py_ssize_t size
    cdef int depth

    def __init__(self, Names names not None, Py_ssize_t size, int depth):
        self.names, self.size, self.depth = names, size, depth

    def messages(self, data, Py_ssize_t start, Py_ssize_t stop):
        """Frame bare XML and JSON."""
        cdef Scan scan = Scan(self.names, data, self.depth)
        cdef Cursor base = address(data, start, stop), at = base + start, end = base + stop
        cdef Outcome outcome = WHOLE
        cdef Template template
        with nogil:
            begin_run(&template)
            while outcome == WHOLE and at - base < start + RUN_BYTES:
                at = self.past_separators(at, end)
                outcome = self.take(scan, &template, base, &at, end) if opens_message(at, end) else DOUBTFUL
        return batch_of(scan, data, base), at - base, outcome == UNFINISHED

    def objects(self, data, Py_ssize_t start, Py_ssize_t stop):
        """Frame JSON alone, with or without commas between the objects."""
        cdef Scan scan = Scan(self.names, data, self.depth)
        cdef Cursor base = address(data, start, stop), at = base + start, end = base + stop
        cdef Outcome outcome = WHOLE
        cdef Template template
        with nogil:
            begin_run(&template)
            while outcome == WHOLE and at - base < start + RUN_BYTES:
                while at < end and (is_space(at[0]) or at[0] in b",\0\x1e"):
                    at += 1
                outcome = self.take(scan, &template, base, &at, end) if starts(at, end, "{", 1) else DOUBTFUL
        return batch_of(scan, data, base), at - base, outcome == UNFINISHED

    def records(self, data, Py_ssize_t start, Py_ssize_t stop, bytes record not None, scope):
        """Frame the elements with that local name, each in UTF-8 and with the namespace declarations of the scope."""
        cdef bytes declarations = scope.declarations, wrapper = scope.name
        if len(declarations) > MAX_DECLARATIONS:
            return None, start, False
        cdef Scan scan = Scan(self.names, data, self.depth)
        cdef Cursor base = address(data, start, stop), at = base + start, end = base + stop
        cdef ByteSpan record_name = span_of(record), wrapper_name = span_of(wrapper)
        cdef Py_ssize_t added = len(declarations)
        cdef Outcome outcome = WHOLE
        cdef Template template
        inherit_encoding(&scan.converter, scope.codec)
        with nogil:
            begin_run(&template)
            while outcome == WHOLE and at - base + added * <Py_ssize_t>scan.count < start + RUN_BYTES:
                if self.find_record(&at, end, record_name, wrapper_name):
                    outcome = self.take(scan, &template, base, &at, end, added)
                else:
                    outcome = DOUBTFUL
        if scan.count and (added or scan.converter.expected):
            data = with_declarations(scan, span_of(declarations))
            return batch_of(scan, data, <bytes>data), at - base, outcome == UNFINISHED
        return batch_of(scan, data, base), at - base, outcome == UNFINISHED

    def counted(self, data, Py_ssize_t start, Py_ssize_t stop, bytes prefix not None):
        """Frame messages that each follow a line of this lower-case prefix, in any case, and their size.

        What follows the size after a space, if it starts with "{", is given as the message's headers, unchecked.
        """
        cdef ByteSpan word = span_of(prefix)
        cdef bint has_headers = False
        cdef Scan scan = Scan(self.names, data, self.depth)
        cdef Cursor base = address(data, start, stop), at = base + start, end = base + stop
        cdef Outcome outcome = WHOLE
        cdef Template template
        with nogil:
            begin_run(&template)
            while outcome == WHOLE and at - base < start + RUN_BYTES:
                at = past_space(at, end)
                outcome = self.take_counted(scan, &template, &at, end, word, &has_headers)
        headers = headers_before(scan, data, base, start) if has_headers and scan.count else None
        return batch_of(scan, data, base, headers), at - base, outcome == UNFINISHED

    cdef inline Cursor limit(self, Cursor at, Cursor end) noexcept nogil:
        return at + min(self.size, end - at)

    cdef inline Cursor past_separators(self, Cursor at, Cursor end) noexcept nogil:
        cdef Cursor after
        while at < end:
            if is_space(at[0]) or at[0] == 0:
                at += 1
            elif starts(at, end, "<!--", 4):
                after = past_comment(at, self.limit(at, end))
                if after == BAD or after == self.limit(at, end):
                    break
                at = after
            elif starts(at, end, b"\xef\xbb\xbf", 3):
                at += 3
            elif starts(at, end, "]]>]]>", 6):
                at += 6
            else:
                break
        return at

    cdef inline Outcome take(
        self, Scan scan, Template* template, Cursor base, Cursor* at, Cursor end, Py_ssize_t growth=0
    ) noexcept nogil:
        cdef size_t first = scan.records.count
        cdef Cursor after, limit = self.limit(at[0], end)
        cdef Outcome outcome = scan_any_next_in_run(
            &scan.converter, template, at[0], limit, self.depth, &self.names.table, &scan.records, &after
        )
        if outcome != WHOLE:
            return outcome if limit == end else DOUBTFUL
        if scan.converter.inherited or growth:  # what is delivered is a copy
            if <Py_ssize_t>scan.converter.length + growth > self.size:
                return DOUBTFUL
        elif scan.converter.text != at[0] and bom_may_overrule(base, at[0], after):
            return DOUBTFUL
        if not add_message(scan, at[0], after, first):
            return DOUBTFUL
        scan.has_json |= at[0][0] == c'{'
        at[0] = after
        return WHOLE

    cdef inline Outcome take_counted(
        self, Scan scan, Template* template, Cursor* header, Cursor end, ByteSpan prefix, bint* has_headers
    ) noexcept nogil:
        cdef Cursor at = header[0], digits
        cdef Py_ssize_t length = 0
        cdef size_t first = scan.records.count
        digits = at + min(prefix.end - prefix.start, end - at)
        if digits == end:
            return UNFINISHED if at < end and begins(at, end, prefix) else DOUBTFUL
        if not begins(at, digits, prefix):
            return DOUBTFUL
        at = digits
        while at < end and at - digits < 9 and c'0' <= at[0] <= c'9':
            length = 10 * length + at[0] - c'0'
            at += 1
        if starts(at, end, " {", 2):
            has_headers[0], at = True, <Cursor>memchr(at, c'\n', min(end - at, <Py_ssize_t>MAX_HEADERS))
            if at == NULL:
                return DOUBTFUL
        at += starts(at, end, "\r", 1)
        if at == end:
            return UNFINISHED
        if at[0] != c'\n' or not 0 < length <= self.size:
            return DOUBTFUL
        at += 1
        if end - at < length:
            return UNFINISHED
        cdef Outcome outcome = scan_any_in_run(
            &scan.converter, template, at, length, end, self.depth, &self.names.table, &scan.records
        )
        if outcome != WHOLE or not add_message(scan, at, at + length, first):
            return DOUBTFUL
        header[0] = at + length
        return WHOLE

    cdef inline bint find_record(self, Cursor* position, Cursor end, ByteSpan record, ByteSpan wrapper) noexcept nogil:
        """Find the next record, past text and tags that cannot change the scope."""
        cdef Cursor at, name, local, limit
        while True:
            at = self.past_separators(position[0], end)
            if at < end and at[0] != c'<':
                at = <Cursor>memchr(at, c'<', end - at)
                position[0] = end if at == BAD else at
                continue
            position[0] = at
            limit = self.limit(at, end)
            name = at + 1 + starts(at, limit, "</", 2)
            at = past_name(name, limit, &local) if name < limit else BAD
            if at == BAD or at == limit:
                return False
            if name[-1] == c'<' and equals(local, at, record):
                return True
            if equals(name, at, wrapper):
                return False
            at = past_plain_tag(at, limit) if name[-1] == c'<' else at + 1 if at[0] == c'>' else BAD
            if at == BAD:
                return False
            position[0] = at


cdef Cursor address(data, Py_ssize_t start, Py_ssize_t stop) except NULL:
    if not 0 <= start <= stop <= len(data):
        raise ValueError("the span lies outside the data")
    return data


cdef inline bint add_message(Scan scan, Cursor start, Cursor end, size_t first) noexcept nogil:
    """Add the message that has just been scanned. Return False if memory has run out."""
    if not scan.append(scan.converter.text, scan.converter.length, first):
        return False
    scan.messages[scan.count - 1].start, scan.messages[scan.count - 1].end = start, end
    return True


cdef bint bom_may_overrule(Cursor base, Cursor at, Cursor end) noexcept nogil:
    """Whether a message that declares another encoding is valid UTF-8, and may follow a byte order mark."""
    cdef uint32_t code
    if (at - base >= 3 and not starts(at - 3, at, b"\xef\xbb\xbf", 3)) or is_ascii(at, end):
        return False
    while at != BAD and at < end:
        at = past_unicode(at, end, &code)
    return at != BAD


cdef inline bint opens_message(Cursor at, Cursor end) noexcept nogil:
    """Whether a message starts here. A comment or processing instruction before a root is not a part of it."""
    if at == end or at[0] != c'<':
        return at < end and at[0] == c'{'
    if end - at > 1 and (at[1] == c'?' or at[1] == c'!'):
        return starts(at, end, "<?xml ", 6) or starts(at, end, "<!DOCTYPE", 9)
    return True


cdef inline Cursor past_plain_tag(Cursor at, Cursor end) noexcept nogil:
    """Skip the rest of a start tag. Return BAD if it is incomplete, unusual, or declares a namespace."""
    cdef uint8_t quote = 0
    while at < end and at[0] != c'<' and (at[0] >= c' ' or is_space(at[0])):
        if quote:
            quote = 0 if at[0] == quote else quote
        elif at[0] == c'>':
            return at + 1
        elif at[0] == c'"' or at[0] == c"'":
            if at[-1] != c'=':  # it may open no value, which the slow path decides
                break
            quote = at[0]
        elif starts(at, end, "xmlns", 5):
            break
        at += 1
    return BAD


cdef inline Cursor next_attribute(Cursor at, Cursor end, ByteSpan* name) noexcept nogil:
    """Skip one attribute of a well-formed tag. Return BAD after the last."""
    at = past_space(at, end)
    if at == end or at[0] == c'>' or at[0] == c'/':
        return BAD
    name.start = at
    while at[0] != c'=' and not is_space(at[0]):
        at += 1
    name.end = at
    at = past_space(past_space(at, end) + 1, end)
    return <Cursor>memchr(at + 1, at[0], end - at - 1) + 1


cdef inline bint has_attribute(Cursor at, Cursor end, ByteSpan wanted, bint as_prefix) noexcept nogil:
    cdef ByteSpan name
    while True:
        at = next_attribute(at, end, &name)
        if at == BAD:
            return False
        if as_prefix:
            name.end = name.start + min(name.end - name.start, wanted.end - wanted.start)
        if equals(name.start, name.end, wanted):
            return True


cdef inline uint8_t* put(uint8_t* out, Cursor start, Cursor end) noexcept nogil:
    memcpy(out, start, end - start)
    return out + (end - start)


cdef inline uint8_t* put_inherited(uint8_t* out, ByteSpan declarations, Cursor tag, Cursor end) noexcept nogil:
    """Write the declarations that the tag does not make itself."""
    cdef Cursor at = declarations.start, after
    cdef ByteSpan name = ByteSpan(at + 1, at + 6)  # "xmlns"
    if at == declarations.end or not has_attribute(tag, end, name, True):
        return put(out, at, declarations.end)
    while at < declarations.end:
        after = next_attribute(at, declarations.end, &name)
        if not has_attribute(tag, end, name, False):
            out = put(out, at, after)
        at = after
    return out


cdef bytes with_declarations(Scan scan, ByteSpan declarations):
    """Copies the messages with the declarations after each root's name, and points the scan at the copies."""
    cdef size_t room = 0, index, position, growth
    for index in range(scan.count):
        room += scan.messages[index].length + (declarations.end - declarations.start)
    cdef bytes data = PyBytes_FromStringAndSize(NULL, room)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(data)
    cdef uint8_t* copy
    cdef Scanned* message
    cdef Cursor end, tag, local
    with nogil:
        for index in range(scan.count):
            message, copy = &scan.messages[index], out
            end = message.text + message.length
            tag = past_name(message.text + 1, end, &local)
            out = put(put_inherited(put(out, message.text, tag), declarations, tag, end), tag, end)
            growth = out - copy - message.length
            for position in range(message.first, message.first + message.count):
                scan.records.items[position].start += growth
                scan.records.items[position].end += growth
            message.text, message.length, message.start, message.end = copy, out - copy, copy, out
    memset(out, c' ', <Cursor>PyBytes_AS_STRING(data) + room - out)
    scan.owners = [data]
    return data


cdef headers_before(Scan scan, data, Cursor base, Py_ssize_t start):
    """Return the batch of what stands from a "{" to the end of the line before each message."""
    cdef array.array bounds = array.clone(NO_BOUNDS, 2 * scan.count, True)
    cdef Cursor at = base + start, brace, text
    cdef size_t index
    for index in range(scan.count):
        text = scan.messages[index].start
        brace = <Cursor>memchr(at, c'{', text - at)
        if brace != NULL:
            bounds.data.as_uints[2 * index], bounds.data.as_uints[2 * index + 1] = brace - base, text - 1 - base
        at = scan.messages[index].end
    return Batch(data, bounds)


cdef batch_of(Scan scan, data, Cursor base, headers=None):
    if scan.count == 0:
        return None
    cdef array.array bounds = array.clone(NO_BOUNDS, 2 * scan.count, False)
    cdef size_t index
    for index in range(scan.count):
        bounds.data.as_uints[2 * index] = scan.messages[index].start - base
        bounds.data.as_uints[2 * index + 1] = scan.messages[index].end - base
    return Batch(data, bounds, scan, headers) if isinstance(data, bytes) else Batch(data, bounds, None, headers).compact()
