cpdef shortcut_condition(source, at, match)
cdef _operands(source, operator, arguments, column)
