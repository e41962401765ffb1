from libc.stdint cimport uint32_t

from .message cimport LoadedMessage
from .shapes cimport Shape

cdef struct PlaceValue:
    bint is_structured  # it has coordinates as children, or is an object, and so counts even if its text is empty
    uint32_t[2] coordinates  # the records of its latitude and longitude, or NONE
    const Shape* shapes  # NULL if it is no place

cdef const PlaceValue* place_of(LoadedMessage* message, uint32_t record) except NULL nogil
cdef object python_place(LoadedMessage* message, uint32_t record, const PlaceValue* place)
