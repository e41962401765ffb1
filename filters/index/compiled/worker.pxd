cimport cython
from libc.stdint cimport uint32_t

from ...scan.batch_scan cimport Scan
from ...scan.names cimport NameTable
from ...scan.records cimport Records
from ...scan.transcoding cimport Converter
from .selection.walk cimport TreeWalk
from .support.memory cimport NumberList
from .values.message cimport Text
from .verification.checks cimport CompiledPath


@cython.final
cdef class Worker:
    cdef TreeWalk walk
    # For each message that matched anything: its index, and where its handles end in `walk.found`.
    cdef NumberList hits
    # What the current run reads: a batch's scan, or else messages outside a batch, which it scans itself.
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

    cdef int choose(self, partitions, only) except -1
    cdef int set_time(self, time, size_t count) except -1
    cdef list read_fields(self, size_t index, list paths, list json_paths)
    cdef object read_first_values(self, size_t count, CompiledPath path, CompiledPath json_path)
    cdef int finish(self) except -1
    cdef int match_round(self, list messages, list ids, list results) except -1
    cdef int run(self, size_t start, size_t stop) except -1
    cdef Py_ssize_t advance(self, size_t index, size_t stop, bint until_python_is_used) except -1 nogil
    cdef bint load_scanned(self, Scan scan, size_t index) except -1 nogil
    cdef bint load_deferred(self, Scan scan, size_t index) except -1 with gil
    cdef int load_unscanned(self, size_t index) except -1 nogil
    cdef int load_stand_in(self, size_t index) except -1
    cdef object indices(self)
    cdef dict indices_by_handle(self)
    cdef int add_ids(self, list results, size_t count, list ids) except -1
