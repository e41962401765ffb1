"""Frames and scans a run of ordinary messages in one pass.

A run stops before anything unusual, and leaves that to the stream. It releases the GIL, and makes no Python object
for each message.
"""

from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr

from ..scan.batch_scan cimport Scan
from ..scan.formats cimport scan_any_in_run, scan_any_next_in_run
from ..scan.lexical cimport (
    BAD, ByteSpan, Cursor, equals, is_letter, is_space, past_name, past_space, past_unicode, starts,
)
from ..scan.names cimport Names
from ..scan.prolog cimport is_ascii, past_comment
from ..scan.scanner cimport DOUBTFUL, UNFINISHED, WHOLE, Outcome
from ..scan.templates cimport Template, begin_run
from ..scan.transcoding cimport inherit_encoding
from .namespaces cimport with_declarations

from ..batch import Batch

cdef enum:
    RUN_BYTES = 4 << 20  # bounds the work of one call
    MAX_DECLARATIONS = 8 << 10
    MAX_HEADERS = 8 << 10

cdef array.array NO_BOUNDS = array.array("I")

cdef enum Layout:
    # What stands between the messages of a run. `FastPath` has a method for each.
    MESSAGES
    OBJECTS
    RECORDS
    COUNTED

cdef struct Run:
    Layout layout
    Cursor base  # the start of the data
    Cursor at
    Cursor end
    Outcome outcome   # of the latest attempt to take a message
    ByteSpan word     # the local name of the RECORDS, or the prefix of the COUNTED messages
    ByteSpan wrapper  # the name of the element that opened the scope of the RECORDS
    Py_ssize_t growth  # the bytes that namespace declarations will add to each of the RECORDS
    bint has_headers  # a COUNTED message has some


cdef inline ByteSpan span_of(bytes data):
    return ByteSpan(data, <Cursor>data + len(data))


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
        cdef Run run = new_run(MESSAGES, data, start, stop)
        return result_of(&run, batch_of(self.frame(&run, data), data))

    def objects(self, data, Py_ssize_t start, Py_ssize_t stop):
        """Frame JSON alone, with or without commas between the objects."""
        cdef Run run = new_run(OBJECTS, data, start, stop)
        return result_of(&run, batch_of(self.frame(&run, data), data))

    def records(self, data, Py_ssize_t start, Py_ssize_t stop, bytes record not None, scope):
        """Frame the elements with that local name, each in UTF-8 and with the namespace declarations of the scope."""
        cdef bytes declarations = scope.declarations, wrapper = scope.name
        if len(declarations) > MAX_DECLARATIONS:
            return None, start, False
        cdef Run run = new_run(RECORDS, data, start, stop)
        run.word, run.wrapper, run.growth = span_of(record), span_of(wrapper), len(declarations)
        cdef Scan scan = self.frame(&run, data, scope.codec)
        if scan.count and (run.growth or scan.converter.expected):
            data = with_declarations(scan, span_of(declarations))
        return result_of(&run, batch_of(scan, data))

    def counted(self, data, Py_ssize_t start, Py_ssize_t stop, bytes prefix not None):
        """Frame messages that each follow a line of this lower-case prefix, in any case, and their size.

        What follows the size after a space, if it starts with "{", is given as the message's headers, unchecked.
        """
        cdef Run run = new_run(COUNTED, data, start, stop)
        run.word = span_of(prefix)
        cdef Scan scan = self.frame(&run, data)
        headers = headers_before(scan, data, run.base, start) if run.has_headers and scan.count else None
        return result_of(&run, batch_of(scan, data, headers))

    cdef Scan frame(self, Run* run, data, str inherited_codec=None):
        """Take messages until one is not whole, or until there have been enough for one call."""
        cdef Scan scan = Scan(self.names, data, self.depth)
        cdef Cursor start = run.at
        cdef Template template
        if inherited_codec is not None:
            inherit_encoding(&scan.converter, inherited_codec)
        with nogil:
            begin_run(&template)
            while run.outcome == WHOLE and run.at - start + run.growth * <Py_ssize_t>scan.count < RUN_BYTES:
                if run.layout == COUNTED:
                    run.outcome = self.take_counted(scan, &template, run)
                else:
                    run.outcome = self.take(scan, &template, run) if self.find_message(run) else DOUBTFUL
        return scan

    cdef inline bint find_message(self, Run* run) noexcept nogil:
        """Move past what may stand between messages, and return whether one starts there."""
        if run.layout == MESSAGES:
            if run.end - run.at > 2 and run.at[0] == c'\n' and opens_plainly(run.at + 1):  # by far the commonest
                run.at += 1
                return True
            run.at = self.past_separators(run.at, run.end)
            return opens_message(run.at, run.end)
        if run.layout == RECORDS:
            return self.find_record(&run.at, run.end, run.word, run.wrapper)
        while run.at < run.end and (is_space(run.at[0]) or run.at[0] in b",\0\x1e"):
            run.at += 1
        return starts(run.at, run.end, "{", 1)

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

    cdef inline Outcome take(self, Scan scan, Template* template, Run* run) noexcept nogil:
        cdef size_t first = scan.records.count
        cdef Cursor at = run.at, after, limit = self.limit(at, run.end)
        cdef Outcome outcome = scan_any_next_in_run(
            &scan.converter, template, at, limit, self.depth, &self.names.table, &scan.records, &after
        )
        if outcome != WHOLE:
            return outcome if limit == run.end else DOUBTFUL
        if scan.converter.inherited or run.growth:  # what is delivered is a copy
            if <Py_ssize_t>scan.converter.length + run.growth > self.size:
                return DOUBTFUL
        elif scan.converter.text != at and bom_may_overrule(run.base, at, after):
            return DOUBTFUL
        if not add_message(scan, at, after, first):
            return DOUBTFUL
        scan.has_json |= at[0] == c'{'
        run.at = after
        return WHOLE

    cdef inline Outcome take_counted(self, Scan scan, Template* template, Run* run) noexcept nogil:
        run.at = past_space(run.at, run.end)
        cdef Cursor at = run.at, end = run.end, digits
        cdef ByteSpan prefix = run.word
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
            run.has_headers, at = True, <Cursor>memchr(at, c'\n', min(end - at, <Py_ssize_t>MAX_HEADERS))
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
        run.at = at + length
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


cdef Run new_run(Layout layout, data, Py_ssize_t start, Py_ssize_t stop) except *:
    if not 0 <= start <= stop <= len(data):
        raise ValueError("the span lies outside the data")
    cdef Cursor base = data
    return Run(layout, base, base + start, base + stop, WHOLE, ByteSpan(NULL, NULL), ByteSpan(NULL, NULL), 0, False)


cdef inline tuple result_of(const Run* run, batch):
    return batch, run.at - run.base, run.outcome == UNFINISHED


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


cdef inline bint opens_plainly(Cursor at) noexcept nogil:
    return at[0] == c'{' or (at[0] == c'<' and is_letter(at[1]))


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


cdef batch_of(Scan scan, data, headers=None):
    if scan.count == 0:
        return None
    cdef Cursor base = data
    cdef array.array bounds = array.clone(NO_BOUNDS, 2 * scan.count, False)
    cdef size_t index
    for index in range(scan.count):
        bounds.data.as_uints[2 * index] = scan.messages[index].start - base
        bounds.data.as_uints[2 * index + 1] = scan.messages[index].end - base
    return Batch(data, bounds, scan, headers) if isinstance(data, bytes) else Batch(data, bounds, None, headers).compact()
