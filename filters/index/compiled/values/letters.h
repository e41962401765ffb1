/* Letters, many at a time. No loop here branches on a byte, so the compiler can use vectors. */
#pragma once
#include "bits.h"
#include "vector.h"

/* Of WIDTH bytes, how many come before a character that NFC might touch. Latin, Cyrillic and Han do not count. */
static inline size_t surely_stable(const uint8_t *at) {
    Bytes b = load(at);
    return before_first(within(b, 0xCC, 0xCF) | within(b, 0xD2, 0xE3) | within(b, 0xEA, 0xF4));
}

#define IS_LETTER(byte) ((unsigned char)((byte) - 'a') < 26)
#define IS_DIGIT(byte) ((unsigned char)((byte) - '0') < 10)

/* A bit for each of 64 lower-case bytes that is in a word. Reads one byte more on either side. */
static inline uint64_t word_bits(const unsigned char *text) {
    unsigned char inside[64];
    uint64_t bits = 0;
    for (int at = 0; at < 64; at++) {
        unsigned char before = text[at - 1], byte = text[at], after = text[at + 1];
        unsigned char joins_either = (byte == '.') | (byte == '\'');
        inside[at] = IS_LETTER(byte) | IS_DIGIT(byte) | (byte == '_')
            | ((joins_either | (byte == ':')) & IS_LETTER(before) & IS_LETTER(after))
            | ((joins_either | (byte == ',') | (byte == ';')) & IS_DIGIT(before) & IS_DIGIT(after));
    }
    for (int at = 0; at < 64; at += 8)
        bits |= (load8(inside + at) * 0x0102040810204080u >> 56) << at;
    return bits;
}

/* Writes each word's start and end, and returns how many numbers that is: at most length + 1.
   One zero byte must come before the text, and 65 after it. */
static inline size_t find_edges(const unsigned char *text, size_t length, uint32_t *edges) {
    size_t count = 0;
    uint64_t carried = 0;
    for (size_t at = 0; at <= length; at += 64) {
        uint64_t bits = word_bits(text + at);
        for (uint64_t changes = bits ^ (bits << 1 | carried); changes; changes &= changes - 1)
            edges[count++] = at + __builtin_ctzll(changes);
        carried = bits >> 63;
    }
    return count;
}
