cimport cython

from .gathering cimport WriteScheduler


@cython.final
cdef class OutputQueue:
    cdef public bint full, closing, more_replies_follow
    cdef public object _transport
    cdef object _owner, _budget, _queue, _current, _pieces, _timer, _overdue_since
    cdef WriteScheduler _writes
    cdef list _gathered, _pauses
    cdef Py_ssize_t _gathered_size, _queued, _counted
    cdef bint _blocked, _pauses_stream

    cpdef write(self, data, bint can_wait=*)
    cdef _gather(self, bytes data)
    cdef _write_gathered(self)
    cdef _write(self, bytes data)
    cdef bint _is_one_piece(self, Py_ssize_t size) except -1
    cdef _largest_piece(self)
