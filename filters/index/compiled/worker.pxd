from libc.stdint cimport uint32_t

from ...scan.batch_scan cimport Scanned
from ...scan.names cimport NameTable
from ...scan.records cimport Records
from .selection.walk cimport TreeWalk
from .support.memory cimport NumberList
from .values.message cimport Text


cdef class Worker:
    cdef TreeWalk walk
    # For each message that matched anything: its index, and where its handles end in `walk.found`.
    cdef NumberList hits
    # What the current run reads: a batch's scan, or else loose messages, which it scans itself.
    cdef const Scanned* scanned
    cdef Records scanned_records
    cdef Text* texts
    cdef size_t text_capacity
    cdef Records records
    cdef const NameTable* names
    cdef uint32_t* tallies  # by handle; all zero between runs
    cdef size_t tally_capacity
    cdef dict values
    cdef list samples

    cdef int begin(self, size_t names, size_t memos, size_t handles) except -1
    cdef int choose(self, partitions, only) except -1
    cdef list read_fields(self, size_t index, list paths)
    cdef void finish(self) noexcept
    cdef int run(self, size_t start, size_t stop) except -1
    cdef Py_ssize_t advance(self, size_t index, size_t stop, bint until_asked) except -1 nogil
    cdef int load_loose(self, size_t index) except -1 nogil
    cdef int load_stand_in(self, size_t index) except -1
    cdef bytes stand_in
    cdef object indices(self)
    cdef dict indices_by_handle(self)
    cdef int add_ids(self, list results, size_t count, list ids) except -1
