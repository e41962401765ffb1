# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""One thread's run over some messages, and its results as Python objects."""

from cpython cimport array
from cpython.list cimport PyList_GetItem
from cpython.ref cimport PyObject
from libc.stdlib cimport free
from libc.string cimport memset

from ...scan.scanner cimport WHOLE, scan_message
from .selection.tree cimport TOP, child_of
from .selection.walk cimport find_matches
from .support.memory cimport append, reserve
from .values.message cimport NONE, Memo, LoadedMessage, NameState, free_scratch, load, text_of
from .verification.checks cimport CompiledPath
from .verification.evaluator cimport resolve

import array

cdef enum:
    FEW_QUERIES = 8  # verifying so many on every message is quicker than searching for candidates
    GIL_BATCH = 128  # messages that are done with the GIL held, after one has needed Python
    MAX_KEPT = 1 << 22  # bytes of scratch that stay for the next run

cdef array.array INDICES = array.array("I")


cdef class Worker:
    def __cinit__(self, bint day_first, list samples not None, Py_ssize_t sample_room):
        self.values, self.samples = {}, samples
        self.walk.message.day_first = day_first
        self.walk.message.python_values = <PyObject*>self.values
        self.walk.message.samples = <PyObject*>samples
        self.walk.message.sample_room = sample_room

    def __dealloc__(self):
        free_scratch(&self.walk.message)
        free(self.walk.message.names)
        free(self.walk.message.memos)
        free(self.walk.tried)
        free(self.walk.tops.items)
        free(self.walk.direct.items)
        free(self.walk.allowed)
        free(self.walk.found.items)
        free(self.hits.items)
        free(self.texts)
        free(self.records.items)
        free(self.tallies)

    cdef int begin(self, size_t names, size_t memos, size_t handles) except -1:
        """Makes room for an index that has numbered so many of each."""
        cdef LoadedMessage* message = &self.walk.message
        reserve(&message.names, &message.name_capacity, names, sizeof(NameState))
        reserve(&message.memos, &message.memo_capacity, memos, sizeof(Memo))
        reserve(&self.walk.tried, &self.walk.tried_capacity, handles, sizeof(self.walk.tried[0]))
        self.scanned, self.walk.one_is_enough = NULL, False
        return 0

    cdef int choose(self, partitions, only) except -1:
        """Sets the queries that the next run tries: those of the partitions, or `only` some handles of them."""
        cdef TreeWalk* walk = &self.walk
        cdef uint32_t number
        walk.tops.count = walk.direct.count = 0
        walk.restricted = only is not None
        if walk.restricted and len(only) <= FEW_QUERIES:
            for number in only:
                append(&walk.direct, number)
            return 0
        for number in partitions if walk.index.nodes.count else ():
            number = child_of(walk.index, TOP, number)
            if number:
                append(&walk.tops, number)
        if walk.restricted:
            reserve(&walk.allowed, &walk.allowed_capacity, walk.tried_capacity, 1)
            memset(walk.allowed, 0, walk.allowed_capacity)
            for number in only:
                walk.allowed[number] = True
        return 0

    cdef list read_fields(self, size_t index, list paths):
        """Returns the values of each path in one scanned message, as text."""
        cdef LoadedMessage* message = &self.walk.message
        cdef const Scanned* scanned = &self.scanned[index]
        cdef const Text* text
        cdef CompiledPath path
        cdef size_t at
        cdef list fields = [[] for _ in paths]
        if scanned.count:
            load(message, scanned.text, scanned.length, self.scanned_records.items + scanned.first, scanned.count)
            for path, values in zip(paths, fields):
                resolve(message, &path.path, NONE)
                for at in range(message.stack.count):
                    text = text_of(message, message.stack.items[at])
                    values.append(text.start[:text.length].decode())
                message.stack.count = 0
        return fields

    cdef void finish(self) noexcept:
        """Frees the memory that an unusually large run has left."""
        cdef LoadedMessage* message = &self.walk.message
        self.values.clear()
        self.stand_in = None
        cdef size_t kept = message.arena.size + message.texts.size + message.older_texts.size
        if kept + message.value_capacity * sizeof(message.values[0]) > MAX_KEPT:
            free_scratch(message)
        if self.walk.found.capacity > MAX_KEPT:
            free(self.walk.found.items)
            self.walk.found = NumberList(NULL, 0, 0)

    cdef int run(self, size_t start, size_t stop) except -1:
        # Taking the GIL back from a busy thread costs milliseconds, so it is kept while Python is in demand.
        self.hits.count = self.walk.found.count = 0
        while start < stop:
            if self.walk.message.asked:
                self.walk.message.asked = False
                start = self.advance(start, min(stop, start + GIL_BATCH), False)
            else:
                with nogil:
                    start = self.advance(start, stop, True)
        return 0

    cdef Py_ssize_t advance(self, size_t index, size_t stop, bint until_asked) except -1 nogil:
        """Matches messages from `index` on, and returns the index of the first that is not done."""
        cdef TreeWalk* walk = &self.walk
        cdef const Scanned* scanned
        cdef size_t found
        for index in range(index, stop):
            if until_asked and walk.message.asked:
                return index
            if self.scanned:
                scanned = &self.scanned[index]
                if scanned.count == 0:
                    continue
                load(
                    &walk.message, scanned.text, scanned.length,
                    self.scanned_records.items + scanned.first, scanned.count,
                )
            else:
                self.load_loose(index)
            found = walk.found.count
            find_matches(walk)
            if walk.found.count > found:
                append(&self.hits, index)
                append(&self.hits, walk.found.count)
        return stop

    cdef int load_loose(self, size_t index) except -1 nogil:
        cdef Text text = self.texts[index]
        self.records.count = 0
        if scan_message(text.start, text.length, self.names, &self.records) == WHOLE:
            return load(&self.walk.message, text.start, text.length, self.records.items, self.records.count)
        with gil:
            return self.load_stand_in(index)

    cdef int load_stand_in(self, size_t index) except -1:
        from ...scan.lxml_parser import stand_in

        self.walk.message.asked = True
        self.stand_in = stand_in(self.texts[index].start[:self.texts[index].length])
        if scan_message(self.stand_in, len(self.stand_in), self.names, &self.records) != WHOLE:
            raise MemoryError  # the scanner accepts every stand-in that it has room for
        return load(&self.walk.message, self.stand_in, len(self.stand_in), self.records.items, self.records.count)

    cdef object indices(self):
        """Returns the indices of the messages that matched."""
        cdef array.array indices = array.clone(INDICES, self.hits.count // 2, False)
        cdef size_t hit
        for hit in range(self.hits.count // 2):
            indices.data.as_uints[hit] = self.hits.items[2 * hit]
        return indices

    cdef dict indices_by_handle(self):
        cdef uint32_t* handles = self.walk.found.items
        cdef size_t count = self.walk.found.count, at = 0, hit
        cdef uint32_t handle
        cdef list arrays = []
        cdef dict selected = {}
        cdef array.array indices
        reserve(&self.tallies, &self.tally_capacity, self.walk.tried_capacity, sizeof(uint32_t))
        try:
            for hit in range(0, self.hits.count, 2):
                while at < self.hits.items[hit + 1]:
                    handle = handles[at]
                    if self.tallies[handle] == 0:  # else it is the index of the handle's array, from 1
                        selected[handle] = indices = array.clone(INDICES, 0, False)
                        arrays.append(indices)
                        self.tallies[handle] = len(arrays)
                    array.extend_buffer(arrays[self.tallies[handle] - 1], <char*>&self.hits.items[hit], 1)
                    at += 1
        finally:
            for handle in handles[:count]:
                self.tallies[handle] = 0
        return selected

    cdef int add_ids(self, list results, size_t count, list ids) except -1:
        """Appends a list for each of `count` messages."""
        cdef size_t index, hit = 0, at = 0, first
        cdef list found
        for index in range(count):
            found = []
            results.append(found)
            if hit == self.hits.count or self.hits.items[hit] != index:
                continue
            first = at
            while at < self.hits.items[hit + 1]:
                some = <object>PyList_GetItem(ids, self.walk.found.items[at])
                if type(some) is int:
                    found.append(some)
                else:
                    found.extend(some)
                at += 1
            if at - first > 1:
                found.sort()
            hit += 2
        return 0
