cimport cython

cpdef normal(query, bint negated=*)
cdef _normal_condition(condition, bint negated)
cdef _joined(join, parts)
cdef bint _tests_values(condition) except -1
cpdef bint normal_covers(wide, narrow) except -1


@cython.final
cdef class _Proof:
    cdef Py_ssize_t _steps
