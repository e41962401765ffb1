cimport cython


@cython.locals(parts=list, conjunctions=list, outer=list)
cpdef parse_by_shortcut(text, sql, day_first)
