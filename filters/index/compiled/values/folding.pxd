from libc.stdint cimport uint32_t

from .message cimport LoadedMessage, Text

# The record's text after `fold`, or `fold_widely`, of text/folding.py. It is valid while one other value is read.
cdef const Text* folded_text(LoadedMessage* message, uint32_t record, bint widely) except NULL nogil
