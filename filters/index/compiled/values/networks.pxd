from libc.stdint cimport uint8_t, uint32_t

from .message cimport LoadedMessage

cdef struct Network:
    # As `Network.packed` in values/networks.py writes it.
    uint8_t version
    uint8_t length
    uint8_t[16] first

cdef struct Networks:
    int count  # 0 if the value is unreadable, and 2 if it is IPv4 written as IPv6
    Network[2] forms

cdef const Networks* networks_of(LoadedMessage* message, uint32_t record) except NULL nogil


cdef inline Network shortened(const Network* network, int length) noexcept nogil:
    cdef Network shorter = network[0]
    cdef int at
    shorter.length = length
    for at in range(length // 8, 16):
        shorter.first[at] &= 0xFF00 >> length % 8 if at == length // 8 else 0
    return shorter
