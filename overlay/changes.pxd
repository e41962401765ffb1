cdef _without(rows, set unwanted)
