cimport cython

@cython.locals(needs=list)
cpdef list needs_of(query, bint verdict=*, inside=*)

cdef list _any(list alternatives)
cdef list _of_condition(condition, bint verdict, inside)
cdef list _of_operand(operand, inside)
cdef list _of_brackets(field)

@cython.locals(needs=list)
cdef list _of_sets(supersets, site)

cdef list _equal(literal, site)
cdef list _ends(name, low, high, field)
