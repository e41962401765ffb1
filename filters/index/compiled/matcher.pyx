# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The compiled matcher, and the workers that run messages past its tree: one for each thread that is matching."""

from cpython cimport array
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GetItem
from cpython.ref cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from ...scan.batch_scan cimport Scan, Scanned
from ...scan.formats cimport scan_any, scan_plain
from ...scan.names cimport Names, NameTable
from ...scan.records cimport JSON, Records
from ...scan.scanner cimport MAX_DEPTH, WHOLE
from ...scan.transcoding cimport Converter, free_copies
from .selection.tree cimport TOP, Tree, child_of, handle_of
from .selection.walk cimport TreeWalk, find_matches
from .support.memory cimport NumberList, append, reserve
from .support.timer cimport start_timing, stop_timing
from .values.message cimport NONE, LoadedMessage, Memo, NameState, Text, free_scratch, load, text_of
from .verification.checks cimport CompiledCheck, CompiledPath
from .verification.evaluator cimport resolve
from .verification.store cimport CheckStore
from .writing cimport LineWriter

import array

from ...batch import Batch, as_bytes
from ...nesting import for_json
from ...scan.batch_scan import records_of
from ...scan.parsers import parser_for
from ..keys import ROOT
from .verification.lists import conditions_to_compile

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    ROUND = 4096  # loose messages that are matched between two looks at Python, and at Ctrl-C
    FEW_QUERIES = 8  # verifying so many on every message is quicker than searching for candidates
    GIL_BATCH = 128  # messages that are done with the GIL held, after one has needed Python
    MAX_KEPT = 1 << 22  # bytes of scratch that stay for the next run

cdef array.array INDICES = array.array("I")


cdef class NameNumbers:
    """The scanner's number for each name in use, by which the workers keep what they know of it."""

    cdef Names names
    cdef list workers
    cdef dict by_name
    cdef size_t limit

    def __cinit__(self, Names names not None, list workers not None):
        self.names, self.workers, self.by_name, self.limit = names, workers, {ROOT: 0}, 1

    def add(self, name):
        cdef size_t number = self.names.add(name)
        cdef Worker worker
        self.by_name[name] = number
        self.limit = max(self.limit, number + 1)
        for worker in self.workers:  # the number may have been another name's
            if number < worker.walk.message.name_capacity:
                memset(&worker.walk.message.names[number], 0, sizeof(NameState))

    def remove(self, name):
        del self.by_name[name]
        self.names.remove(name)

    cdef bint has_seen(self, size_t number) except -1:
        cdef Worker worker
        for worker in self.workers:
            if number < worker.walk.message.name_capacity and worker.walk.message.names[number].stamp:
                return True
        return False


cdef class CompiledMatcher:
    """Holds the queries of an index. `PlainMatcher` has the same methods, and describes them."""

    cdef Names names
    cdef bint day_first
    cdef NameNumbers numbers
    cdef Tree tree
    cdef CheckStore checks
    cdef list filed  # each query's check, by handle
    cdef list workers
    cdef list idle
    cdef list kept_samples
    cdef Py_ssize_t sample_room

    def __cinit__(self, Names names not None, bint day_first, Py_ssize_t sample_room):
        self.names, self.day_first, self.sample_room = names, day_first, sample_room
        self.filed, self.workers, self.idle, self.kept_samples = [], [], [], []
        self.numbers = NameNumbers(names, self.workers)
        self.checks = CheckStore(self.numbers.by_name, self.numbers.add, self.numbers.remove)
        self.tree = Tree(self.numbers.by_name, self.checks)

    def __len__(self):
        return len(self.tree) + len(self.checks) + len(self.numbers.by_name) - 1

    @property
    def candidates(self):
        return sum([(<Worker>worker).walk.candidates for worker in self.workers])

    def uses(self, key):
        return self.tree.uses(key)

    def add(self, size_t handle, partition, query, list routes):
        cdef CompiledCheck check = self.checks.acquire(query)
        while <size_t>len(self.filed) <= handle:
            self.filed.append(None)
        self.filed[handle] = check
        self.tree.file(handle, partition, check, routes)
        return check.source

    def remove(self, size_t handle):
        if handle >= <size_t>len(self.filed) or self.filed[handle] is None:
            raise KeyError(handle)
        self.tree.unfile(handle)
        self.checks.release(self.filed[handle])
        self.filed[handle] = None

    def conditions_to_compile(self, query):
        return conditions_to_compile(query)

    def acquire(self, condition):
        return self.checks.acquire(condition)

    def release(self, CompiledCheck check not None):
        self.checks.release(check)

    def prepare(self, batch):
        return records_of(batch, self.names)

    def select(self, Scan scan not None, time, partitions, only, meter, size_t start, size_t stop):
        cdef Worker worker = self.take_worker(scan, meter)
        try:
            worker.choose(partitions, only)
            worker.set_time(time, scan.count)
            worker.run(start, min(stop, scan.count))
            return worker.indices_by_handle()
        finally:
            self.return_worker(worker)

    def select_any(self, Scan scan not None, time, partitions, meter, size_t start, size_t stop):
        cdef Worker worker = self.take_worker(scan, meter)
        try:
            worker.choose(partitions, None)
            worker.set_time(time, scan.count)
            worker.walk.one_is_enough = True
            worker.run(start, min(stop, scan.count))
            return worker.indices()
        finally:
            self.return_worker(worker)

    def match(self, list messages not None, list ids not None, partitions, size_t start, size_t stop):
        cdef Worker worker = self.take_worker(None)
        cdef list results = []
        try:
            worker.choose(partitions, None)
            for start in range(start, stop, ROUND):
                worker.match_round(messages[start:min(start + ROUND, stop)], ids, results)
                PyErr_CheckSignals()
        finally:
            self.return_worker(worker)
        return results

    def values(self, Scan scan not None, fields):
        cdef list paths = [self.checks.paths[field] for field in fields]
        cdef list json_paths = [self.checks.paths[for_json(field)] for field in fields]
        cdef Worker worker = self.take_worker(scan)
        try:
            return [worker.read_fields(index, paths, json_paths) for index in range(scan.count)]
        finally:
            self.return_worker(worker)

    def write_fields(self, Scan scan not None, outputs, meter):
        cdef LineWriter writer = LineWriter(outputs, self.checks.paths)
        cdef Worker worker = self.take_worker(scan, meter)
        cdef LoadedMessage* message = &worker.walk.message
        cdef size_t index
        try:
            for index in range(scan.count):
                writer.write(message if worker.load_scanned(scan, index) else NULL, scan.messages[index].length)
        finally:
            self.return_worker(worker)
        return writer.batch()

    def first_values(self, Scan scan not None, field):
        cdef Worker worker = self.take_worker(scan)
        try:
            return worker.read_first_values(scan.count, self.checks.paths[field], self.checks.paths[for_json(field)])
        finally:
            self.return_worker(worker)

    def unseen_names(self):
        return [name for name, number in self.numbers.by_name.items() if number and not self.numbers.has_seen(number)]

    def samples(self):
        return list(self.kept_samples)

    cdef Worker take_worker(self, Scan scan, meter=None):
        """Returns an idle worker that has room for all the names, checks and handles in use."""
        cdef Worker worker
        if self.idle:
            worker = self.idle.pop()
        else:
            worker = Worker(self.day_first, self.kept_samples, self.sample_room)
            worker.walk.index, worker.names = &self.tree.index, &self.names.table
            self.workers.append(worker)
        cdef TreeWalk* walk = &worker.walk
        reserve(&walk.message.names, &walk.message.name_capacity, self.numbers.limit, sizeof(NameState))
        reserve(&walk.message.memos, &walk.message.memo_capacity, self.checks.limit, sizeof(Memo))
        reserve(&walk.tried, &walk.tried_capacity, len(self.filed), sizeof(walk.tried[0]))
        worker.scan, worker.meter, walk.one_is_enough = scan, meter, False
        walk.message.axes, walk.message.axes_count = self.checks.axes, len(self.checks.axes)
        walk.message.now, worker.times = NAN, NULL
        start_timing(&walk.message.timer, meter)
        return worker

    cdef int return_worker(self, Worker worker) except -1:
        worker.finish()
        self.idle.append(worker)
        return 0


cdef class Worker:
    """One thread's run over some messages, and its results as Python objects."""

    cdef TreeWalk walk
    # For each message that matched anything: its index, and where its handles end in `walk.found`.
    cdef NumberList hits
    # What the current run reads: a batch's scan, or else loose messages, which it scans itself.
    cdef Scan scan
    cdef const double* times  # of each message, if they differ
    cdef Text* texts
    cdef size_t text_capacity
    cdef Records records
    cdef Converter converter
    cdef object stand_in  # owns the text of the loaded message, if nothing else does
    cdef const NameTable* names
    cdef uint32_t* tallies  # by handle; all zero between runs
    cdef size_t tally_capacity
    cdef dict values
    cdef list samples
    cdef object meter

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
        cdef size_t found
        for index in range(index, stop):
            if until_asked and walk.message.asked:
                return index
            if self.scan is None:
                self.load_loose(index)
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

    cdef inline bint load_scanned(self, Scan scan, size_t index) except -1 nogil:
        """Makes a message of a batch the current one. Returns False if it is malformed."""
        cdef const Scanned* scanned = &scan.messages[index]
        if scanned.count == 0:
            return self.load_deferred(scan, index)
        load(&self.walk.message, scanned.text, scanned.length, scan.records.items + scanned.first, scanned.count)
        return True

    cdef bint load_deferred(self, Scan scan, size_t index) except -1 with gil:
        self.stand_in = scan.expanded(index)
        return self.stand_in is not None and self.load_scanned(self.stand_in, 0)

    cdef int load_loose(self, size_t index) except -1 nogil:
        cdef Text text = self.texts[index]
        cdef Converter* converter = &self.converter
        self.records.count = 0
        if scan_any(converter, text.start, text.length, self.names, &self.records, MAX_DEPTH) == WHOLE:
            return load(&self.walk.message, converter.text, converter.length, self.records.items, self.records.count)
        with gil:
            return self.load_stand_in(index)

    cdef int load_stand_in(self, size_t index) except -1:
        cdef bytes message = self.texts[index].start[:self.texts[index].length]
        self.walk.message.asked = True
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
