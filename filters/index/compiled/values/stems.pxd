from libc.stdint cimport uint32_t

from .message cimport LoadedMessage
from .words cimport Words

# The record's words under the analysis with this number, or as they are for 0. They last as those of `words_of` do.
cdef Words* analysed_words(LoadedMessage* message, uint32_t record, uint32_t analysis) except NULL nogil
