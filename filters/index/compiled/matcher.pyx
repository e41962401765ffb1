# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The compiled matcher. It holds the queries, and gives each run over some messages to a worker."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN
from libc.string cimport memset

from ...scan.batch_scan cimport Scan
from ...scan.names cimport Names
from .selection.tree cimport Tree
from .selection.walk cimport TreeWalk
from .support.memory cimport reserve
from .support.timer cimport start_timing
from .values.message cimport LoadedMessage, Memo, NameState
from .verification.checks cimport CompiledCheck
from .verification.store cimport CheckStore
from .worker cimport Worker
from .writing cimport LineWriter

from ...nesting import for_json
from ...scan.batch_scan import records_of
from ..keys import ROOT
from .verification.lists import conditions_to_compile

cdef enum:
    ROUND = 4096  # messages outside a batch that are matched between two checks for Ctrl-C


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
