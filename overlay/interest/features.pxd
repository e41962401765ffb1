cimport cython

from seshat.filters.operators.features cimport merged

cdef Py_ssize_t MAX_PARTS, MAX_PRODUCTS


@cython.locals(ways=list, shared=list)
cpdef list subset_features(interest)

cpdef features(interest, frequency)
cdef list _subset_features(query)

@cython.locals(products=list, ways=list)
cdef list _combined(list parts)

cdef _gather(query, frequency, list found)
cdef _rarest(tuple alternatives, frequency)
cdef _on_field(str prefix, features, tuple more_keys)
