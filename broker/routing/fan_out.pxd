cimport cython

cdef object ACTIVE, LIVE


@cython.locals(by_handle=dict, found=dict, hits=list, allowed=bint)
cpdef list fan_out(batch, matches, replaying)
