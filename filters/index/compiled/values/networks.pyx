# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Reads a value as an address or a prefix, as values/networks.py does. Zones and masks are left to Python."""

from libc.string cimport memcmp, memcpy, memset

from ....scan.lexical cimport Cursor
from ..support.bits cimport is_digit
from ..support.memory cimport arena_alloc
from .message cimport HAS_NETWORK, Text, Value, python_value, text_of

cdef extern from "<arpa/inet.h>" nogil:
    enum: AF_INET, AF_INET6, INET6_ADDRSTRLEN
    int inet_pton(int family, const char* text, void* address)

cdef const char* MAPPED = b"\0\0\0\0\0\0\0\0\0\0\xff\xff"  # the start of ::ffff:10.1.2.3


cdef const Networks* networks_of(LoadedMessage* message, uint32_t record) except NULL nogil:
    cdef Value* value = &message.values[record]
    if value.known & HAS_NETWORK:
        return <Networks*>value.network
    cdef const Text* text = text_of(message, record)
    cdef Networks* networks = <Networks*>memset(arena_alloc(&message.arena, sizeof(Networks)), 0, sizeof(Networks))
    cdef Network* network = networks.forms
    cdef Cursor end = text.start + text.length, rest = past_address(text.start, end, network)
    if rest and not read_length(rest, end, network):
        call_python(message, record, network)
    networks.count = network.version != 0
    if network.version == 6 and network.length >= 96 and not memcmp(network.first, MAPPED, 12):
        networks.count, network[1].version, network[1].length = 2, 4, network.length - 96
        memcpy(network[1].first, network.first + 12, 4)
    value.network = networks
    value.known |= HAS_NETWORK
    return networks


cdef Cursor past_address(Cursor at, Cursor end, Network* network) noexcept nogil:
    """Reads the text before any `/` or `%`. Returns NULL if that is no address."""
    cdef char[INET6_ADDRSTRLEN] address
    cdef int length = 0
    cdef bint has_colon = False
    while at < end and at[0] != c'/' and at[0] != c'%':
        if at[0] == 0 or length == INET6_ADDRSTRLEN - 1:
            return NULL
        has_colon |= at[0] == c':'
        address[length] = at[0]
        at, length = at + 1, length + 1
    address[length] = 0
    if inet_pton(AF_INET6 if has_colon else AF_INET, address, network.first) != 1:
        return NULL
    network.version, network.length = (6, 128) if has_colon else (4, 32)
    return at


cdef bint read_length(Cursor at, Cursor end, Network* network) noexcept nogil:
    """Reads nothing, or `/` and a length that fits the address."""
    cdef int length = 0
    cdef Py_ssize_t index
    if at == end:
        return True
    if at[0] != c'/' or not 2 <= end - at <= 4:
        return False
    for index in range(1, end - at):
        length = length * 10 + (at[index] - c'0' if is_digit(at[index]) else 1000)
    if length > network.length:
        return False
    network.length = length
    return True


cdef int call_python(LoadedMessage* message, uint32_t record, Network* network) except -1 with gil:
    read = python_value(message, record).network
    cdef bytes packed = read.packed() if read else bytes(sizeof(Network))
    memcpy(network, <char*>packed, sizeof(Network))
    return 0
