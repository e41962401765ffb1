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

/* How many of the first 2 * WIDTH bytes are equal. */
static inline size_t equal_prefix(const uint8_t *one, const uint8_t *other) {
    return lowest_bit(~(bits_of(load(one) == load(other)) | bits_of(load(one + WIDTH) == load(other + WIDTH)) << WIDTH));
}

#define SCALAR_ROOM (2 * WIDTH + 2)

/* Skips the commonest values, given more than SCALAR_ROOM bytes: an ASCII string without escapes, a short number
 * without an exponent, true, false and null. Returns NULL for any other value, valid or not.
 */
__attribute__((always_inline)) static inline const uint8_t *past_plain_scalar(const uint8_t *at, const uint8_t *end) {
    if (at[0] == '"') {
        size_t run = plain_string(++at);
        while (run == 2 * WIDTH && end - (at + run) > 2 * WIDTH) run = plain_string(at += 2 * WIDTH);
        return at[run] == '"' ? at + run + 1 : NULL;
    }
    if (at[0] > '9')
        return !memcmp(at, "null", 4) || !memcmp(at, "true", 4) ? at + 4 : !memcmp(at, "false", 5) ? at + 5 : NULL;
    at += at[0] == '-';
    uint64_t others = ~(bits_of(within(load(at), '0', '9')) | bits_of(within(load(at + WIDTH), '0', '9')) << WIDTH);
    size_t whole = lowest_bit(others), length = whole;
    if (whole == 0 || whole >= 2 * WIDTH - 1 || (at[0] == '0' && whole > 1))
        return NULL;
    if (at[whole] == '.' && (length = lowest_bit(others & (others - 1))) == whole + 1)
        return NULL;
    return length < 2 * WIDTH && (at[length] | 0x20) != 'e' ? at + length : NULL;
}
