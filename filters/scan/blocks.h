/* `block_delimiters` gives a bit for each of BLOCK bytes that starts markup or, in character data, needs a second look.
 * It is the only code that is chosen by the processor at run time.
 */
#pragma once
#include "vector.h"

#define BLOCK 64

static inline uint64_t narrow_delimiters(const uint8_t *at) {
    uint64_t delimiters = 0;
    for (int part = 0; part < BLOCK; part += WIDTH) {
        Bytes b = load(at + part);
        Flags odd = unprintable(b) ^ (b == '\n') ^ (b == '\t');
        delimiters |= bits_of((b == '<') | (b == '&') | (b == ']') | odd) << part;
    }
    return delimiters;
}

#if defined(__x86_64__) && !defined(SESHAT_PORTABLE)
#include <immintrin.h>

/* The five bytes that are singled out differ in their low four bits, so one look-up finds them all. */
__attribute__((target("avx2"))) static inline uint64_t wide_delimiters(const uint8_t *at) {
    const __m128i singled = _mm_setr_epi8(1, 0, 0, 0, 0, 0, '&', 0, 0, '\t', '\n', 0, '<', ']', 0, 0);
    uint64_t delimiters = 0;
    for (int part = 0; part < BLOCK; part += 32) {
        __m256i b = _mm256_loadu_si256((const __m256i *)(at + part));
        __m256i found = _mm256_cmpeq_epi8(b, _mm256_shuffle_epi8(_mm256_set_m128i(singled, singled), b));
        __m256i odd = _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), b);
        delimiters |= (uint64_t)(uint32_t)_mm256_movemask_epi8(found ^ odd) << part;
    }
    return delimiters;
}

#define block_delimiters(at) (__builtin_cpu_supports("avx2") ? wide_delimiters(at) : narrow_delimiters(at))
#else
#define block_delimiters narrow_delimiters
#endif
