/* The arithmetic that Cython cannot spell: hashing, loads at any alignment, and loops that become vectors. */
#ifndef SESHAT_BITS_H /* not `#pragma once`: Cython copies headers, and Clang takes a copy for another file */
#define SESHAT_BITS_H
#include <stddef.h>
#include <stdint.h>

/* The first byte is the lowest on any machine. Compilers make one load of each. */
static inline uint64_t load4(const unsigned char *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t load8(const unsigned char *at) {
    return load4(at) | load4(at + 4) << 32;
}

/* Up to eight bytes, as if zeros followed them. */
static inline uint64_t load_few(const unsigned char *at, size_t length) {
    if (length >= 4)
        return load4(at) | load4(at + length - 4) << 8 * (length - 4);
    return length ? at[0] | at[length / 2] << 8 * (length / 2) | at[length - 1] << 8 * (length - 1) : 0;
}

/* Both halves of the product, so that every bit of the inputs reaches every bit of the result. */
static inline uint64_t fold(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ ((a >> 32) * (b >> 32) + ((a >> 32) * (uint32_t)b >> 32) + ((uint32_t)a * (b >> 32) >> 32));
#endif
}

static inline uint32_t hash_pair(uint64_t a, uint64_t b, uint64_t seed) {
    return (uint32_t)fold(a ^ seed, b ^ (seed * 0x9E3779B97F4A7C15u));
}

static inline uint32_t hash_bytes(const unsigned char *text, size_t length, uint64_t seed) {
    if (length <= 8)
        return hash_pair(load_few(text, length), 0, seed);
    if (length <= 16)
        return hash_pair(load8(text), load_few(text + 8, length - 8), seed);
    uint64_t state = length;
    for (size_t at = 0; at + 8 < length; at += 8)
        state = fold(load8(text + at) ^ seed, state ^ (seed * 0x9E3779B97F4A7C15u));
    return hash_pair(load8(text + length - 8), state, seed);
}

/* The same hash where 16 bytes are readable, with no branch on a short length for the processor to guess. */
static inline uint32_t hash_padded(const unsigned char *text, size_t length, uint64_t seed) {
    static const unsigned char masks[32] = "\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377";
    if (length > 16)
        return hash_bytes(text, length, seed);
    return hash_pair(load8(text) & load8(masks + 16 - length), load8(text + 8) & load8(masks + 24 - length), seed);
}

static inline int is_ascii(const unsigned char *text, size_t length) {
    uint64_t seen = 0;
    if (length >= 8) {
        for (size_t at = 0; at + 8 < length; at += 8)
            seen |= load8(text + at);
        seen |= load8(text + length - 8);
    } else {
        seen = load_few(text, length);
    }
    return !(seen & 0x8080808080808080u);
}

static inline void lower_ascii(const unsigned char *restrict text, size_t length, unsigned char *restrict out) {
    for (size_t at = 0; at < length; at++)
        out[at] = text[at] | ((unsigned char)(text[at] - 'A') < 26) << 5;
}

#endif
