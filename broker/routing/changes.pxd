cimport cython


@cython.locals(hits=list, chosen=list)
cdef _fill_in(batch, name, tuple kinds, layouts, overhead)
