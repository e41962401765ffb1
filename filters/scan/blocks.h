/* Work on long runs of bytes. This is the only code that is chosen by the processor at run time:
 * each `wide_` function needs AVX2, and has a `narrow_` one that gives the same answer anywhere.
 */
#pragma once
#include "vector.h"

#define BLOCK 64
#define MAP_STEP 32 /* the bytes that are mapped are a multiple of this */

/* The classes of bytes that have a bitmap. They are macros, so that they apply to signed vectors of any width. */
#define STOPS_XML_VALUE(b) (((b) == '<') | ((b) == ']') | (((b) <= '\'') ^ ((b) == ' '))) /* with & and both quotes */
#define STOPS_JSON_STRING(b) (((b) == '"') | ((b) == '\\') | ((b) < ' '))
#define IS_NO_DIGIT(b) (((b) < '0') | ((b) > '9'))

/* A bit for each of BLOCK bytes that starts markup or, in character data, needs a second look. */
static inline uint64_t narrow_delimiters(const uint8_t *at) {
    uint64_t delimiters = 0;
    for (int part = 0; part < BLOCK; part += WIDTH) {
        Bytes b = load(at + part);
        Flags odd = unprintable(b) ^ (b == '\n') ^ (b == '\t');
        delimiters |= bits_of((b == '<') | (b == '&') | (b == ']') | odd) << part;
    }
    return delimiters;
}

typedef struct {
    const uint8_t *block;
    uint64_t bits;
} Delimiters;

/* The first whole block that has a delimiter. If none has, the bits are 0 and the block is what is left over. */
static inline Delimiters narrow_first_delimiters(const uint8_t *at, const uint8_t *end) {
    uint64_t bits = 0;
    while (end - at >= BLOCK && !(bits = narrow_delimiters(at))) at += BLOCK;
    return (Delimiters){at, bits};
}

static inline void put_narrow_bits(uint8_t *out, Flags flags) {
    uint64_t bits = bits_of(flags);
    out[0] = bits, out[1] = bits >> 8;
}

static inline void narrow_map_xml(const uint8_t *text, size_t length, uint8_t *stops) {
    for (size_t step = 0; step < length / WIDTH; step++) {
        Flags b = (Flags)load(text + step * WIDTH);
        put_narrow_bits(stops + step * 2, STOPS_XML_VALUE(b));
    }
}

static inline void narrow_map_json(const uint8_t *text, size_t length, uint8_t *stops, uint8_t *non_digits) {
    for (size_t step = 0; step < length / WIDTH; step++) {
        Flags b = (Flags)load(text + step * WIDTH);
        put_narrow_bits(stops + step * 2, STOPS_JSON_STRING(b));
        put_narrow_bits(non_digits + step * 2, IS_NO_DIGIT(b));
    }
}

static inline size_t narrow_count_line_feeds(const uint8_t *at, size_t length) { return count_byte(at, length, '\n'); }

#if defined(__x86_64__) && !defined(SESHAT_PORTABLE)
#include <immintrin.h>

#define WIDE __attribute__((target("avx2"))) static inline
#define WIDEST(name, ...) (__builtin_cpu_supports("avx2") ? wide_##name(__VA_ARGS__) : narrow_##name(__VA_ARGS__))

typedef int8_t WideFlags __attribute__((vector_size(MAP_STEP)));

WIDE WideFlags load_wide(const uint8_t *at) { return (WideFlags)_mm256_loadu_si256((const __m256i *)at); }

/* The five bytes that are singled out differ in their low four bits, so one look-up finds them all. */
WIDE uint64_t wide_delimiters(const uint8_t *at) {
    const __m128i singled = _mm_setr_epi8(1, 0, 0, 0, 0, 0, '&', 0, 0, '\t', '\n', 0, '<', ']', 0, 0);
    uint64_t delimiters = 0;
    for (int part = 0; part < BLOCK; part += 32) {
        WideFlags b = load_wide(at + part);
        WideFlags found = b == (WideFlags)_mm256_shuffle_epi8(_mm256_set_m128i(singled, singled), (__m256i)b);
        delimiters |= (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)(found ^ (b < ' '))) << part;
    }
    return delimiters;
}

WIDE Delimiters wide_first_delimiters(const uint8_t *at, const uint8_t *end) {
    uint64_t bits = 0;
    while (end - at >= BLOCK && !(bits = wide_delimiters(at))) at += BLOCK;
    return (Delimiters){at, bits};
}

WIDE void put_wide_bits(uint8_t *out, WideFlags flags) {
    uint32_t bits = _mm256_movemask_epi8((__m256i)flags);
    memcpy(out, &bits, sizeof(bits));
}

WIDE void wide_map_xml(const uint8_t *text, size_t length, uint8_t *stops) {
#pragma GCC unroll 4
    for (size_t step = 0; step < length / MAP_STEP; step++) {
        WideFlags b = load_wide(text + step * MAP_STEP);
        put_wide_bits(stops + step * 4, STOPS_XML_VALUE(b));
    }
}

WIDE void wide_map_json(const uint8_t *text, size_t length, uint8_t *stops, uint8_t *non_digits) {
#pragma GCC unroll 4
    for (size_t step = 0; step < length / MAP_STEP; step++) {
        WideFlags b = load_wide(text + step * MAP_STEP);
        put_wide_bits(stops + step * 4, STOPS_JSON_STRING(b));
        put_wide_bits(non_digits + step * 4, IS_NO_DIGIT(b));
    }
}

WIDE size_t wide_count_line_feeds(const uint8_t *at, size_t length) {
    __m256i totals = _mm256_setzero_si256();
    for (; length >= 128; at += 128, length -= 128) {
        WideFlags counts = {0};
        for (int part = 0; part < 128; part += 32) counts -= load_wide(at + part) == '\n';
        totals += _mm256_sad_epu8((__m256i)counts, _mm256_setzero_si256());
    }
    return totals[0] + totals[1] + totals[2] + totals[3] + narrow_count_line_feeds(at, length);
}
#else
#define WIDEST(name, ...) narrow_##name(__VA_ARGS__)
#endif

#define first_delimiters(at, end) WIDEST(first_delimiters, at, end)
#define map_xml(text, length, stops) WIDEST(map_xml, text, length, stops)
#define map_json(text, length, stops, non_digits) WIDEST(map_json, text, length, stops, non_digits)
#define count_line_feeds(at, length) WIDEST(count_line_feeds, at, length)

/* Returns a bitmap's bits from that offset on, the first one lowest. The lowest 57 or more are the bitmap's own. */
static inline uint64_t bits_from(const uint8_t *bitmap, size_t offset) {
    uint64_t bits;
    memcpy(&bits, bitmap + offset / 8, sizeof(bits));
    return (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(bits) : bits) >> offset % 8;
}

/* A bit for each of 2 * WIDTH bytes that are equal. */
static inline uint32_t equal_bits(const uint8_t *one, const uint8_t *other) {
    return bits_of(load(one) == load(other)) | bits_of(load(one + WIDTH) == load(other + WIDTH)) << WIDTH;
}
