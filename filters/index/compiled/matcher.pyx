# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The compiled matcher: the tree and its checks, and a worker for each thread that is matching."""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

from ...scan.batch_scan cimport Scan
from ...scan.names cimport Names
from .selection.tree cimport Tree
from .support.memory cimport reserve
from .values.message cimport NameState, Text
from .worker cimport Worker

from ...scan.batch_scan import records_of
from ..keys import ROOT
from ..matcher import as_bytes
from .verification.compiler import CheckStore

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    ROUND = 4096  # loose messages that are matched between two looks at Python, and at Ctrl-C


cdef class CompiledMatcher:
    cdef Names names
    cdef bint day_first
    cdef dict numbers  # of the names in use
    cdef size_t name_limit
    cdef Tree tree
    cdef object checks
    cdef list filed  # each query's check, by handle
    cdef list workers
    cdef list idle
    cdef list kept_samples
    cdef Py_ssize_t sample_room

    def __cinit__(self, Names names not None, bint day_first, Py_ssize_t sample_room):
        self.names, self.day_first, self.sample_room = names, day_first, sample_room
        self.numbers, self.name_limit = {ROOT: 0}, 1
        self.tree, self.checks = Tree(self.numbers), CheckStore(self.numbers)
        self.filed, self.workers, self.idle, self.kept_samples = [], [], [], []

    def __len__(self):
        return len(self.tree) + len(self.checks) + len(self.numbers) - 1

    @property
    def candidates(self):
        return sum([(<Worker>worker).walk.candidates for worker in self.workers])

    def uses(self, key):
        return self.tree.uses(key)

    def add_name(self, name, size_t number):
        cdef Worker worker
        self.numbers[name] = number
        self.name_limit = max(self.name_limit, number + 1)
        for worker in self.workers:  # the number may have been another name's
            if number < worker.walk.message.name_capacity:
                memset(&worker.walk.message.names[number], 0, sizeof(NameState))

    def remove_name(self, name):
        del self.numbers[name]

    def add(self, size_t handle, partition, query, list routes):
        check = self.checks.acquire(query)
        self.filed.extend([None] * (<Py_ssize_t>handle + 1 - len(self.filed)))
        self.filed[handle] = check
        self.tree.file(handle, partition, check, routes, self.checks.paths)
        return check.source

    def remove(self, size_t handle):
        if handle >= <size_t>len(self.filed) or self.filed[handle] is None:
            raise KeyError(handle)
        self.tree.unfile(handle)
        self.checks.release(self.filed[handle])
        self.filed[handle] = None

    def prepare(self, batch):
        return records_of(batch, self.names)

    def select(self, Scan scan not None, partitions, only, size_t start, size_t stop):
        cdef Worker worker = self.take_worker(scan)
        try:
            worker.choose(partitions, only)
            worker.run(start, min(stop, scan.count))
            return worker.indices_by_handle()
        finally:
            self.return_worker(worker)

    def select_any(self, Scan scan not None, partitions, size_t start, size_t stop):
        cdef Worker worker = self.take_worker(scan)
        try:
            worker.choose(partitions, None)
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
                match_round(worker, messages[start:min(start + ROUND, stop)], ids, results)
                PyErr_CheckSignals()
        finally:
            self.return_worker(worker)
        return results

    def values(self, Scan scan not None, fields):
        cdef list paths = [self.checks.paths[field] for field in fields]
        cdef Worker worker = self.take_worker(scan)
        try:
            return [worker.read_fields(index, paths) for index in range(scan.count)]
        finally:
            self.return_worker(worker)

    def has_seen(self, name):
        cdef size_t number = self.numbers[name]
        cdef Worker worker
        for worker in self.workers:
            if number < worker.walk.message.name_capacity and worker.walk.message.names[number].stamp:
                return True
        return False

    def samples(self):
        return list(self.kept_samples)

    cdef Worker take_worker(self, Scan scan):
        cdef Worker worker
        if self.idle:
            worker = self.idle.pop()
        else:
            worker = Worker(self.day_first, self.kept_samples, self.sample_room)
            worker.walk.index, worker.names = &self.tree.index, &self.names.table
            self.workers.append(worker)
        worker.begin(self.name_limit, self.checks.limit, len(self.filed))
        if scan is not None:
            worker.scanned, worker.scanned_records = scan.messages, scan.records
        return worker

    cdef int return_worker(self, Worker worker) except -1:
        worker.finish()
        self.idle.append(worker)
        return 0


cdef int match_round(Worker worker, list messages, list ids, list results) except -1:
    """Matches one slice. `messages` is a private list, which keeps the bytes alive while they are read."""
    cdef Py_ssize_t index
    reserve(&worker.texts, &worker.text_capacity, len(messages), sizeof(Text))
    for index, message in enumerate(messages):
        if type(message) is not bytes:
            message = messages[index] = as_bytes(message)
        worker.texts[index] = Text(<bytes>message, len(<bytes>message))
    worker.run(0, len(messages))
    # Lists of integers hold no cycle, and making thousands would set off collections that cost more than they do.
    cdef bint collecting = PyGC_Disable()
    try:
        return worker.add_ids(results, len(messages), ids)
    finally:
        if collecting:
            PyGC_Enable()
