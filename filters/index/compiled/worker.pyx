# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs messages past the compiled matcher's tree. The matcher has a worker for each thread that is matching."""

cimport cython
from cpython cimport array
from cpython.list cimport PyList_GetItem
from cpython.ref cimport PyObject
from libc.stdlib cimport free
from libc.string cimport memset

from ...scan.batch_scan cimport Scanned
from ...scan.formats cimport scan_any, scan_plain
from ...scan.records cimport JSON
from ...scan.scanner cimport MAX_DEPTH, WHOLE
from ...scan.transcoding cimport free_copies
from .selection.tree cimport TOP, child_of, handle_of
from .selection.walk cimport find_matches
from .support.memory cimport append, reserve
from .support.timer cimport stop_timing
from .values.message cimport NONE, LoadedMessage, free_scratch, load, text_of
from .verification.evaluator cimport resolve

import array

from ...batch import Batch, as_bytes
from ...scan.parsers import parser_for

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    FEW_QUERIES = 8  # verifying so many on every message is quicker than searching for candidates
    GIL_BATCH = 128  # messages that are done with the GIL held, after one has needed Python
    MAX_KEPT = 1 << 22  # bytes of scratch that stay for the next run

cdef array.array INDICES = array.array("I")


@cython.final
cdef class Worker:
    """One thread's run over some messages, and its results as Python objects."""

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
        free(self.walk.message.timer.charges.items)
        free(self.walk.message.stems)
        free(self.walk.boxes)
        free(self.walk.tried)
        free(self.walk.tops.items)
        free(self.walk.direct.items)
        free(self.walk.allowed)
        free(self.walk.found.items)
        free(self.hits.items)
        free(self.texts)
        free(self.records.items)
        free(self.tallies)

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

    cdef int set_time(self, time, size_t count) except -1:
        """Takes a batch's `time`, which the caller keeps alive."""
        if isinstance(time, array.array):
            if time.typecode != "d" or <size_t>len(time) != count:
                raise ValueError("a batch needs one time for all its messages, or one for each")
            self.times = (<array.array>time).data.as_doubles
        elif time is not None:
            self.walk.message.now = time
        return 0

    cdef list read_fields(self, size_t index, list paths, list json_paths):
        """Returns the values of each path in one scanned message, as text."""
        cdef LoadedMessage* message = &self.walk.message
        cdef const Text* text
        cdef CompiledPath path
        cdef size_t at
        cdef list fields = [[] for _ in paths]
        if self.load_scanned(self.scan, index):
            for path, values in zip(json_paths if message.records.flags & JSON else paths, fields):
                resolve(message, &path.path, NONE)
                for at in range(message.stack.count):
                    text = text_of(message, message.stack.items[at])
                    values.append(text.start[:text.length].decode())
                message.stack.count = 0
        return fields

    cdef object read_first_values(self, size_t count, CompiledPath path, CompiledPath json_path):
        """Returns a batch with the first value of a path in each scanned message that is not empty."""
        cdef LoadedMessage* message = &self.walk.message
        cdef const Text* text
        cdef size_t index, at
        cdef array.array data = array.array("B"), bounds = array.clone(INDICES, 2 * count, False)
        for index in range(count):
            bounds.data.as_uints[2 * index] = len(data)
            if self.load_scanned(self.scan, index):
                resolve(message, &json_path.path if message.records.flags & JSON else &path.path, NONE)
                for at in range(message.stack.count):
                    text = text_of(message, message.stack.items[at])
                    if text.length:
                        array.extend_buffer(data, <char*>text.start, text.length)
                        break
                message.stack.count = 0
            bounds.data.as_uints[2 * index + 1] = len(data)
        return Batch(data.tobytes(), bounds)

    cdef int finish(self) except -1:
        """Reports to the meter, and frees the memory that an unusually large run has left."""
        cdef LoadedMessage* message = &self.walk.message
        cdef uint32_t* charges = message.timer.charges.items
        cdef size_t at
        stop_timing(&message.timer)
        for at in range(0, message.timer.charges.count, 2):
            self.meter.charge(handle_of(self.walk.index, charges[at]), charges[at + 1] * 1e-6)
        self.meter, self.walk.box_count = None, 0
        self.values.clear()
        self.scan = self.stand_in = None
        free_copies(&self.converter)
        cdef size_t kept = message.arena.size + message.texts.size + message.older_texts.size
        if kept + message.value_capacity * sizeof(message.values[0]) > MAX_KEPT:
            free_scratch(message)
            free(self.walk.boxes)
            self.walk.boxes, self.walk.box_capacity = NULL, 0
        if self.walk.found.capacity > MAX_KEPT:
            free(self.walk.found.items)
            self.walk.found = NumberList(NULL, 0, 0)
        return 0

    cdef int match_round(self, list messages, list ids, list results) except -1:
        """Matches one slice. `messages` is a private list, which keeps the bytes alive while they are read."""
        cdef Py_ssize_t index
        reserve(&self.texts, &self.text_capacity, len(messages), sizeof(Text))
        for index, message in enumerate(messages):
            if type(message) is not bytes:
                message = messages[index] = as_bytes(message)
            self.texts[index] = Text(<bytes>message, len(<bytes>message))
        self.run(0, len(messages))
        # Lists of integers hold no cycle, and making thousands would set off collections
        # that cost more than the lists do.
        cdef bint collecting = PyGC_Disable()
        try:
            return self.add_ids(results, len(messages), ids)
        finally:
            if collecting:
                PyGC_Enable()

    cdef int run(self, size_t start, size_t stop) except -1:
        # Taking the GIL back from a busy thread costs milliseconds, so it is kept while Python is in demand.
        self.hits.count = self.walk.found.count = 0
        while start < stop:
            if self.walk.message.used_python:
                self.walk.message.used_python = False
                start = self.advance(start, min(stop, start + GIL_BATCH), False)
            else:
                with nogil:
                    start = self.advance(start, stop, True)
        return 0

    cdef Py_ssize_t advance(self, size_t index, size_t stop, bint until_python_is_used) except -1 nogil:
        """Matches messages from `index` on, and returns the index of the first that is not done."""
        cdef TreeWalk* walk = &self.walk
        cdef size_t found
        for index in range(index, stop):
            if until_python_is_used and walk.message.used_python:
                return index
            if self.scan is None:
                self.load_unscanned(index)
            elif not self.load_scanned(self.scan, index):
                continue
            if self.times:
                walk.message.now = self.times[index]
            found = walk.found.count
            find_matches(walk)
            if walk.found.count > found:
                append(&self.hits, index)
                append(&self.hits, walk.found.count)
        return stop

    cdef bint load_scanned(self, Scan scan, size_t index) except -1 nogil:
        """Makes a message of a batch the current one. Returns False if it is malformed."""
        cdef const Scanned* scanned = &scan.messages[index]
        if scanned.count == 0:
            return self.load_deferred(scan, index)
        load(&self.walk.message, scanned.text, scanned.length, scan.records.items + scanned.first, scanned.count)
        return True

    cdef bint load_deferred(self, Scan scan, size_t index) except -1 with gil:
        self.stand_in = scan.expanded(index)
        return self.stand_in is not None and self.load_scanned(self.stand_in, 0)

    cdef int load_unscanned(self, size_t index) except -1 nogil:
        cdef Text text = self.texts[index]
        cdef Converter* converter = &self.converter
        self.records.count = 0
        if scan_any(converter, text.start, text.length, self.names, &self.records, MAX_DEPTH) == WHOLE:
            return load(&self.walk.message, converter.text, converter.length, self.records.items, self.records.count)
        with gil:
            return self.load_stand_in(index)

    cdef int load_stand_in(self, size_t index) except -1:
        cdef bytes message = self.texts[index].start[:self.texts[index].length]
        self.walk.message.used_python = True
        self.stand_in = message = parser_for(message).stand_in(message, MAX_DEPTH)
        if scan_plain(message, len(message), self.names, &self.records, MAX_DEPTH) != WHOLE:
            raise MemoryError  # the scanner accepts every stand-in that it has room for
        return load(&self.walk.message, message, len(message), self.records.items, self.records.count)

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
