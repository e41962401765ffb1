# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""One topic's table. Each message has its own allocation, which a replacement of about its size takes over."""

cimport cython
from cpython cimport array
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from .columns cimport ColumnReader, Span, column_of, item_of, with_headers
from .key_map cimport (
    Keyed, KeyMap, Slot, hash_key, make_room, occupy, prefetch_bytes, prefetch_items, slot_for, vacate
)
from .order cimport (
    BLOCK, Order, OrderEntry, Stored, append_entry, clear_entry, compact_some, first_after, reserve_entries,
    sort_entries,
)

from collections import deque

from ..rows import KEY_COST as _KEY_COST
from ..rows import FormerRows, KeptRows

cdef size_t KEY_COST = _KEY_COST
cdef size_t COMPACTION_STEPS = 16  # for each change
cdef size_t MAX_SLACK = 48  # the bytes that a message may leave unused when it takes over an allocation
cdef size_t PREFETCHED = 64  # keys at once

cdef array.array HASHES = array.array("I")
cdef array.array POSITIONS = array.array("q")
cdef array.array TIMES = array.array("d")

cdef struct RowSpans:
    Span key
    Span message
    Span headers

cdef struct Pending:
    # What a draft knows of a key. The message is empty if the key is to be removed.
    Keyed keyed
    RowSpans row

cdef Span NOTHING = Span(<const uint8_t*>"", 0)


cdef inline size_t length_of(RowSpans row) noexcept:
    return row.key.length + row.message.length + row.headers.length


cdef inline size_t allocation_for(RowSpans row) noexcept:
    return (sizeof(Stored) + length_of(row) + 7) // 16 * 16 + 8  # what malloc would give anyway


cdef inline RowSpans row_of(const Stored* stored) noexcept:
    cdef const uint8_t* message = stored.key + stored.key_length
    return RowSpans(
        Span(stored.key, stored.key_length),
        Span(message, stored.message_length),
        Span(message + stored.message_length, stored.headers_length),
    )


cdef object messages_of(const RowSpans* rows, size_t count):
    messages = column_of(&rows.message, count, sizeof(RowSpans))
    return with_headers(messages, &rows.headers, count, sizeof(RowSpans))


@cython.final
cdef class HashedRows:
    """Reads the columns of some rows together, and has the hash of each key."""

    cdef size_t count
    cdef ColumnReader keys, messages, headers
    cdef array.array hashes

    def __cinit__(self, keys, messages):
        cdef size_t index
        cdef Span key
        self.count = len(keys)
        self.keys, self.messages = ColumnReader(keys, self.count), ColumnReader(messages, self.count)
        self.headers = ColumnReader(messages.headers, self.count)
        self.hashes = array.clone(HASHES, self.count, False)
        for index in range(self.count):
            key = item_of(self.keys, index)
            self.hashes.data.as_uints[index] = hash_key(key.start, key.length)

    cdef inline RowSpans row(self, size_t index) noexcept:
        return RowSpans(item_of(self.keys, index), item_of(self.messages, index), item_of(self.headers, index))

    cdef inline Slot* slot(self, const KeyMap* map, size_t index) noexcept:
        cdef Span key = item_of(self.keys, index)
        return slot_for(map, self.hashes.data.as_uints[index], key.start, key.length)

    cdef inline void prefetch(self, const KeyMap* map, size_t index) noexcept:
        if index % PREFETCHED == 0:
            prefetch_items(map, self.hashes.data.as_uints + index, min(PREFETCHED, self.count - index))


@cython.final
cdef class CompiledTable:
    cdef readonly size_t size, retained_size
    cdef KeyMap by_key
    cdef Order order
    cdef object retained  # the addresses of replaced messages, in the order in which they ended
    cdef int64_t newest_snapshot

    def __cinit__(self):
        self.retained = deque()
        make_room(&self.by_key, 0)

    def __dealloc__(self):
        for index in range(self.order.count):
            free(self.order.entries[index].stored)
        free(self.order.entries)
        free(self.order.earliest)
        free(self.by_key.slots)

    def __len__(self):
        return self.by_key.count

    def draft(self):
        return CompiledDraft(self)

    def apply(self, changes, int64_t first, double time, const double[::1] expiries):
        cdef HashedRows rows = self.prepare(changes.keys, changes.messages)
        cdef ColumnReader unkept = ColumnReader(changes.unkept, rows.count)
        cdef size_t index
        cdef Slot* slot
        cdef Stored* spare
        cdef RowSpans row
        if expiries is not None and <size_t>expiries.shape[0] != rows.count:
            raise ValueError("the columns differ in length")
        for index in range(rows.count):
            rows.prefetch(&self.by_key, index)
            row, slot = rows.row(index), rows.slot(&self.by_key, index)
            spare = self.end(<Stored*>slot.item, first + index) if slot.item else NULL
            if row.key.length and not item_of(unkept, index).length:
                self.add(rows, index, slot, spare, first + index, time, INFINITY if expiries is None else expiries[index])
            elif slot.item:
                free(spare)
                vacate(&self.by_key, slot)
        compact_some(&self.order, COMPACTION_STEPS * rows.count)

    def restore(self, kept):
        cdef HashedRows rows = self.prepare(kept.keys, kept.messages)
        cdef const int64_t[::1] positions = kept.positions
        cdef const double[::1] times = kept.times, expiries = kept.expiries
        cdef size_t index
        cdef Slot* slot
        if not rows.count == <size_t>positions.shape[0] == <size_t>times.shape[0] == <size_t>expiries.shape[0]:
            raise ValueError("the columns differ in length")
        for index in range(rows.count):
            rows.prefetch(&self.by_key, index)
            slot = rows.slot(&self.by_key, index)
            if slot.item == NULL:
                self.add(rows, index, slot, NULL, positions[index], times[index], expiries[index])

    def sort(self):
        if self.order.shuffled:
            sort_entries(&self.order)

    def read(self, int64_t after, int64_t last, int64_t as_of, Py_ssize_t size):
        self.sort()
        cdef size_t index = first_after(&self.order, after), count = 0
        cdef size_t most = min(self.order.used, <size_t>max(size, 0) // KEY_COST + 1)
        cdef bytearray room = bytearray((most + 1) * sizeof(RowSpans))
        cdef RowSpans* rows = <RowSpans*><char*>room
        cdef array.array positions = array.clone(POSITIONS, most, False)
        cdef array.array times = array.clone(TIMES, most, False), expiries = array.clone(TIMES, most, False)
        cdef OrderEntry* entries = self.order.entries
        cdef Stored* stored
        while index < self.order.count and entries[index].position <= last:
            if index + 8 < self.order.count and entries[index + 8].stored:
                prefetch_bytes(entries[index + 8].stored, 128)
            stored = entries[index].stored
            if stored and not 0 < stored.ended <= as_of:
                rows[count] = row_of(stored)
                positions.data.as_longlongs[count] = entries[index].position
                times.data.as_doubles[count], expiries.data.as_doubles[count] = stored.time, entries[index].expiry
                size -= KEY_COST + length_of(rows[count])
                count += 1
                if size <= 0:
                    last = entries[index].position
                    break
            index = self.order.gap_end if index + 1 == self.order.gap_start else index + 1
        keys = column_of(&rows.key, count, sizeof(RowSpans))
        return KeptRows(keys, messages_of(rows, count), positions[:count], times[:count], expiries[:count]), last

    def expired(self, double now, Py_ssize_t size):
        cdef Order* order = &self.order
        if now < order.first_expiry:
            return column_of(NULL, 0, 0)
        cdef bytearray room = bytearray((max(size, 0) // KEY_COST + 1) * sizeof(Span))
        cdef Span* keys = <Span*><char*>room
        cdef size_t block, index, count = 0
        cdef OrderEntry entry
        order.first_expiry = INFINITY
        for block in range((order.count + BLOCK - 1) // BLOCK):
            if size > 0 and order.earliest[block] <= now:
                order.earliest[block] = INFINITY
                for index in range(block * BLOCK, min(order.count, (block + 1) * BLOCK)):
                    entry = order.entries[index]
                    if entry.stored == NULL:
                        continue
                    order.earliest[block] = min(order.earliest[block], entry.expiry)
                    if entry.expiry <= now and size > 0 and not entry.stored.ended:
                        keys[count] = row_of(entry.stored).key
                        size -= KEY_COST + length_of(row_of(entry.stored))
                        count += 1
            order.first_expiry = min(order.first_expiry, order.earliest[block])
        return column_of(keys, count, sizeof(Span))

    def retain(self, int64_t oldest, int64_t newest):
        cdef Stored* stored
        self.newest_snapshot = newest
        while self.retained:
            stored = <Stored*><size_t>self.retained[0]
            if oldest and stored.ended > oldest:
                break
            self.retained.popleft()
            self.retained_size -= KEY_COST + length_of(row_of(stored))
            clear_entry(&self.order, stored)
            free(stored)

    cdef HashedRows prepare(self, keys, messages):
        cdef HashedRows rows = HashedRows(keys, messages)
        make_room(&self.by_key, rows.count)
        reserve_entries(&self.order, rows.count)
        return rows

    cdef int add(
        self, HashedRows rows, size_t index, Slot* slot, Stored* stored, int64_t position, double time, double expiry
    ) except -1:
        """Keeps a row under its key's slot. `stored` is the memory of the message that it replaces, or NULL."""
        cdef RowSpans row = rows.row(index)
        cdef size_t room = allocation_for(row)
        if stored and room <= stored.room <= room + MAX_SLACK:
            room = stored.room
        else:
            free(stored)
            stored = <Stored*>malloc(room)
            if stored == NULL:
                if slot.item:
                    vacate(&self.by_key, slot)
                raise MemoryError
        cdef uint8_t* text = <uint8_t*>(stored + 1)
        stored[0] = Stored(text, row.key.length, row.message.length, row.headers.length, 0, room, 0, time)
        memcpy(text, row.key.start, row.key.length)
        memcpy(text + row.key.length, row.message.start, row.message.length)
        memcpy(text + row.key.length + row.message.length, row.headers.start, row.headers.length)
        occupy(&self.by_key, slot, rows.hashes.data.as_uints[index], <Keyed*>stored)
        append_entry(&self.order, stored, position, expiry)
        self.size += KEY_COST + length_of(row)
        return 0

    cdef Stored* end(self, Stored* stored, int64_t position) except? NULL:
        """Ends a message, and returns its memory unless a snapshot may still read it."""
        cdef size_t size = KEY_COST + length_of(row_of(stored))
        if not self.newest_snapshot or self.order.entries[stored.entry].position > self.newest_snapshot:
            self.size -= size
            clear_entry(&self.order, stored)
            return stored
        self.retained.append(<size_t>stored)
        stored.ended = position
        self.size -= size
        self.retained_size += size
        return NULL


@cython.final
cdef class CompiledDraft:
    cdef readonly Py_ssize_t count, size
    cdef CompiledTable table
    cdef KeyMap changed
    cdef list owners  # of the memory that `changed` points into

    def __cinit__(self, CompiledTable table not None):
        self.table, self.count, self.size, self.owners = table, table.by_key.count, table.size, []

    def __dealloc__(self):
        free(self.changed.slots)

    def change(self, changes, Py_ssize_t max_count, Py_ssize_t max_size):
        cdef HashedRows rows = HashedRows(changes.keys, changes.messages)
        cdef ColumnReader unkept = ColumnReader(changes.unkept, rows.count)
        cdef bytearray pending_room = bytearray((rows.count + 1) * sizeof(Pending))
        cdef bytearray former_room = bytearray((rows.count + 1) * sizeof(RowSpans))
        cdef Pending* pending = <Pending*><char*>pending_room
        cdef RowSpans* formers = <RowSpans*><char*>former_room
        cdef array.array times = array.clone(TIMES, rows.count, True)
        cdef list refused = [], void = []
        cdef size_t index
        cdef bint had_one, keeps, has_removed = False
        cdef Slot* slot
        cdef RowSpans row
        make_room(&self.changed, rows.count)
        self.owners.append((rows, pending_room))
        for index in range(rows.count):
            rows.prefetch(&self.table.by_key, index)
            row, slot = rows.row(index), rows.slot(&self.changed, index)
            formers[index] = (<Pending*>slot.item).row if slot.item else self.kept(rows, index, times)
            had_one, keeps = formers[index].message.length > 0, row.key.length > 0 and not item_of(unkept, index).length
            if had_one:
                self.count, self.size = self.count - 1, self.size - KEY_COST - length_of(formers[index])
            elif not row.message.length:
                void.append(index)
            if keeps and not (had_one or has_removed or self.has_room(row, max_count, max_size)):
                refused.append(index)
                keeps = False
            has_removed = not row.message.length and (has_removed or had_one)
            if keeps:
                self.count, self.size = self.count + 1, self.size + KEY_COST + length_of(row)
            else:
                row.message = row.headers = NOTHING
            pending[index] = Pending(Keyed(row.key.start, row.key.length), row)
            occupy(&self.changed, slot, rows.hashes.data.as_uints[index], &pending[index].keyed)
        return FormerRows(messages_of(formers, rows.count), times, refused, void)

    cdef inline RowSpans kept(self, HashedRows rows, size_t index, array.array times) noexcept:
        cdef const Stored* stored = <Stored*>rows.slot(&self.table.by_key, index).item
        if stored == NULL:
            return RowSpans(NOTHING, NOTHING, NOTHING)
        times.data.as_doubles[index] = stored.time
        prefetch_bytes(&self.table.order.entries[stored.entry], 1)  # for when the change is applied
        return row_of(stored)

    cdef inline bint has_room(self, RowSpans row, Py_ssize_t max_count, Py_ssize_t max_size) noexcept:
        return self.count < max_count and self.size + <Py_ssize_t>(KEY_COST + length_of(row)) <= max_size
