/* The classes of bytes that JSON needs, sixteen at a time. vector.h gives the conventions. */
#pragma once
#include "vector.h"

static inline Flags special_in_string(const uint8_t *at) {
    Bytes b = load(at);
    return (b == '"') | (b == '\\') | unprintable(b);
}

/* The bytes of a string that need no second look. Reads 2 * WIDTH bytes, as most strings end within them. */
static inline size_t plain_string(const uint8_t *at) {
    uint64_t special = bits_of(special_in_string(at)) | bits_of(special_in_string(at + WIDTH)) << WIDTH;
    return lowest_bit(special | (uint64_t)1 << 2 * WIDTH);
}

/* Those that decoding a checked string leaves as they are. */
static inline size_t unescaped(const uint8_t *at) {
    Bytes b = load(at);
    return before_first((b == '"') | (b == '\\'));
}

/* ASCII letters, digits, "_" and "-". */
static inline size_t plain_key(const uint8_t *at) {
    Bytes b = load(at);
    return leading(within(b | 0x20, 'a', 'z') | within(b, '0', '9') | (b == '_') | (b == '-'));
}

static inline size_t leading_digits(const uint8_t *at) { return leading(within(load(at), '0', '9')); }

static inline size_t leading_spaces(const uint8_t *at) { return leading(load(at) == ' '); }

/* Takes any length. Whole, valid characters of up to three bytes, before a quote, an escape or a control character. */
static inline size_t plain_string_characters(const uint8_t *text, size_t length) {
    return characters_before(text, length, '"', '\\', '\\');
}
