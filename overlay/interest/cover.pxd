cimport cython

from .features cimport features, subset_features
from .indexes cimport NarrowerIndex, WiderIndex
from .rules cimport normal_covers

cdef Py_ssize_t FEW


@cython.final
cdef class Cover:
    cdef readonly dict _by_interest, _by_number
    cdef readonly WiderIndex _wider
    cdef dict _untidy
    cdef CoverNode _top
    cdef object _max_moves, _numbers

    cdef list _remember(self, CoverNode node)

    @cython.locals(best=CoverNode, other=CoverNode)
    cdef CoverNode _find_cover(self, CoverNode node, given, CoverNode safe=*)

    @cython.locals(sibling=CoverNode)
    cdef list _insert(self, CoverNode node, CoverNode cover, list wanted, given)

    cdef _attach(self, CoverNode node, CoverNode cover, given=*)
    cdef _index_below(self, CoverNode cover, CoverNode node, given)
    cdef _features(self, form)


@cython.final
cdef class CoverNode:
    cdef public object number, interest, form, common
    cdef public Py_ssize_t count
    cdef public dict covered
    cdef public CoverNode covered_by
    cdef public NarrowerIndex index

    cpdef _clear(self)

    @cython.locals(cover=CoverNode)
    cpdef detach(self)

    @cython.locals(found=list, index=NarrowerIndex, verdicts=dict, misses=Py_ssize_t)
    cdef list find_covered(self, form, list wanted, most)
