from ..scan.batch_scan cimport Scan
from ..scan.lexical cimport ByteSpan

cdef bytes with_declarations(Scan scan, ByteSpan declarations)
