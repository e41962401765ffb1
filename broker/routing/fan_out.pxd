cimport cython

cdef object ACTIVE, LIVE


@cython.locals(found=dict, hits=list, allowed=bint)
cpdef list fan_out(batch, dict matches, subscriptions, replaying)
