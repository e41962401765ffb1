from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef extern from "bits.h" nogil:
    uint64_t fold(uint64_t a, uint64_t b)
    uint32_t hash_pair(uint64_t a, uint64_t b, uint64_t seed)
    uint32_t hash_bytes(const uint8_t* text, size_t length, uint64_t seed)
    uint32_t hash_padded(const uint8_t* text, size_t length, uint64_t seed)
    void lower_ascii(const uint8_t* text, size_t length, uint8_t* out)
    bint is_ascii(const uint8_t* text, size_t length)


cdef inline bint is_digit(unsigned char byte) noexcept nogil:
    return <unsigned char>(byte - c'0') < 10
