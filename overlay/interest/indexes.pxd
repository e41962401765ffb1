cimport cython

from .points cimport Buckets

cdef Py_ssize_t MAX_KEYS, MAX_PATHS


@cython.final
cdef class WiderIndex:
    cdef Buckets _buckets
    cdef dict _paths, _frequencies

    @cython.locals(name=tuple, point=tuple)
    cpdef add(self, number, list wanted)

    @cython.locals(name=tuple, point=tuple)
    cpdef remove(self, number, list wanted)

    @cython.locals(keys=list, steps_left=Py_ssize_t, paths=list, path=tuple, start=Py_ssize_t, at=Py_ssize_t)
    cpdef list search(self, given)


cdef set _entries_of(list wanted)
cdef tuple _point(features, tuple name)
cdef tuple _starts(tuple name)
cdef _count(dict counts, tuple keys, long change)


@cython.final
cdef class NarrowerIndex:
    cdef dict _given
    cdef MultiMap _by_key, _axes
    cdef Buckets _by_axes

    cpdef add(self, number, given)
    cpdef remove(self, number)
    cpdef search(self, wanted)


cdef list _own_keys(features)
cdef tuple _mirrored(features, tuple axes)


@cython.final
cdef class MultiMap:
    cdef dict _values

    cpdef get(self, key)
    cdef add(self, keys, value)
    cdef remove(self, keys, value)
