cimport cython

from .delivery cimport Delivery, RoutedBatch

cdef object ACTIVE, LIVE


@cython.locals(by_handle=dict, found=dict, hits=list, allowed=bint)
cpdef list fan_out(RoutedBatch batch, matches, replaying)
