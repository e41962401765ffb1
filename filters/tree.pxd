cimport cython

cdef object _FROM_NOW, _order

cpdef bint has_only_literals(condition) except -1
cpdef tuple fields_of(condition)
cpdef list outer_conditions(query)
cpdef list conditions(query)

@cython.locals(found=dict)
cpdef list outer_fields(query)

@cython.locals(runs=list, at=Py_ssize_t)
cpdef combine(parts, conjunctions)

cpdef all_of(parts)
cpdef any_of(parts)
cdef _gather(query, list found, bint in_brackets_too)

@cython.locals(distinct=dict)
cdef _join(kind, parts, decisive)
