/* Sixteen bytes at a time.
 *
 * Unless it says otherwise, a function reads exactly WIDTH bytes, which the caller has checked are there,
 * and says how many of them, from the first, belong to a class.
 * The compiler lowers these vectors to SSE2, to NEON or to machine words.
 */
#ifndef SESHAT_VECTOR_H /* not `#pragma once`: Cython copies headers, and Clang takes a copy for another file */
#define SESHAT_VECTOR_H
#include <stdint.h>
#include <string.h>

#define WIDTH 16

typedef uint8_t Bytes __attribute__((vector_size(WIDTH)));
typedef int8_t Flags __attribute__((vector_size(WIDTH))); /* what a comparison gives: 0 or -1 */

static inline Bytes load(const uint8_t *at) {
    Bytes bytes;
    memcpy(&bytes, at, WIDTH);
    return bytes;
}

/* A bit for each byte, the first one lowest. */
#if defined(__SSE2__) && !defined(SESHAT_PORTABLE)
#include <emmintrin.h>
static inline uint64_t bits_of(Flags flags) { return (unsigned)_mm_movemask_epi8((__m128i)flags); }
#else
static inline uint64_t bits_of(Flags flags) {
    const Bytes worth = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint64_t adder = 0x0101010101010101u; /* sums a word's bytes into its highest */
    Bytes bits = (Bytes)flags & worth;
    uint64_t words[2];
    memcpy(words, &bits, WIDTH);
    return words[0] * adder >> 56 | words[1] * adder >> 56 << 8;
}
#endif

static inline size_t lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

static inline size_t before_first(Flags flags) { return lowest_bit(bits_of(flags) | 1 << WIDTH); }

static inline size_t leading(Flags flags) { return lowest_bit(~bits_of(flags)); }

static inline Flags within(Bytes b, uint8_t low, uint8_t high) {
    return (Flags)(b + (uint8_t)(128 - low)) < (int8_t)(high - low - 127);
}

/* Control characters, and the bytes of characters beyond ASCII. */
static inline Flags unprintable(Bytes b) { return (Flags)b < ' '; }

/* The bytes of an attribute's value that need no second look. */
static inline size_t plain_value(const uint8_t *at, uint8_t quote) {
    Bytes b = load(at);
    return before_first((b == quote) | (b == '<') | (b == '&') | unprintable(b));
}

/* The bytes of text, on one line, that need no second look. */
static inline size_t plain_text(const uint8_t *at) { return plain_value(at, ']'); }

/* Those that decoding leaves as they are. */
static inline size_t verbatim(const uint8_t *at) {
    Bytes b = load(at);
    return before_first((b == '<') | (b == '&') | (b < ' '));
}

/* Those that need no second look inside a comment, a CDATA section or an instruction, which `closer` may end. */
static inline size_t plain_section(const uint8_t *at, uint8_t closer) {
    Bytes b = load(at);
    return before_first((b == closer) | (unprintable(b) & (b != '\n') & (b != '\t')));
}

/* ASCII letters, digits, "_", "-" and ".". */
static inline size_t plain_name(const uint8_t *at) {
    Bytes b = load(at);
    return leading(within(b | 0x20, 'a', 'z') | (within(b, '-', '9') ^ (b == '/')) | (b == '_'));
}

/* ASCII, before a "<" that `second` follows. Reads WIDTH + 1 bytes. */
static inline size_t ascii_before_tag(const uint8_t *at, uint8_t second) {
    Bytes b = load(at);
    return before_first(((Flags)b < 0) | ((b == '<') & (load(at + 1) == second)));
}

/* Writes the low bytes of WIDTH / 2 units of UTF-16, and says how many of them, from the first, are ASCII. */
static inline size_t narrow_ascii(const uint8_t *at, int big_endian, uint8_t *out) {
    typedef uint16_t Units __attribute__((vector_size(WIDTH)));
    typedef uint8_t Half __attribute__((vector_size(WIDTH / 2)));
    Units units = (Units)load(at);
    if (!big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        units = units << 8 | units >> 8;
    Half low = __builtin_convertvector(units, Half);
    memcpy(out, &low, WIDTH / 2);
    return before_first((Flags)(units > 0x7F)) / 2;
}

static inline size_t equal_bytes(const uint8_t *one, const uint8_t *other) {
    return leading(load(one) == load(other));
}

/* Takes any length. Whole, valid characters of up to three bytes, before a stop or a control character. */
static inline size_t characters_before(const uint8_t *text, size_t length, uint8_t stop, uint8_t second, uint8_t third) {
    size_t whole = 0;
    uint64_t owed = 0; /* a bit for each byte that must continue a character */
    for (size_t at = 0; at + WIDTH < length; at += WIDTH, owed >>= WIDTH) {
        Bytes b = load(text + at), next = load(text + at + 1);
        Flags low = (Flags)next < (int8_t)0xA0, follows = (Flags)b < (int8_t)0xC0;
        Flags forbidden = ((b == 0xE0) & low) | ((b == 0xED) & ~low) | ((b == 0xEF) & (next == 0xBF));
        Flags leads = within(b, 0xC2, 0xEF) & ~forbidden;
        Flags plain = ((Flags)b >= ' ') & ~((b == stop) | (b == second) | (b == third));
        owed |= bits_of(leads) << 1 | bits_of(within(b, 0xE0, 0xEF)) << 2;
        size_t valid = lowest_bit(~bits_of(plain | leads | follows) | (owed ^ bits_of(follows)));
        uint64_t starts = ~owed & ((2u << valid) - 1);
        if (starts)
            whole = at + 63 - __builtin_clzll(starts);
        if (valid < WIDTH)
            break;
    }
    return whole;
}

static inline size_t plain_characters(const uint8_t *text, size_t length, uint8_t stop) {
    return characters_before(text, length, stop, '<', '&');
}

/* Takes any length. */
static inline size_t count_byte(const uint8_t *at, size_t length, uint8_t byte) {
    size_t total = 0;
    while (length >= WIDTH) {
        Bytes counts = {0};
        size_t rounds = length / WIDTH < 255 ? length / WIDTH : 255;
        for (size_t round = 0; round < rounds; round++, at += WIDTH) counts -= (Bytes)(load(at) == byte);
        for (int lane = 0; lane < WIDTH; lane++) total += counts[lane];
        length -= rounds * WIDTH;
    }
    while (length--) total += *at++ == byte;
    return total;
}

#endif
