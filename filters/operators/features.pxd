cimport cython


@cython.locals(keys=dict, bounds=dict)
cpdef merged(list parts)
