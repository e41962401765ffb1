/* Finds a substring, sixteen offsets at a time. */
#pragma once
#include "vector.h"

/* As memmem, which is slow to start and slow for short parts, but takes over where this would not be linear. */
static inline const uint8_t *find_part(const uint8_t *text, size_t length, const uint8_t *part, size_t size) {
    if (size == 0 || size > length)
        return size ? NULL : text;
    size_t at = 0, offsets = length - size + 1, effort = 0;
    for (; at + WIDTH <= offsets && effort <= 4 * at + 64; at += WIDTH) {
        uint64_t bits = bits_of((load(text + at) == part[0]) & (load(text + at + size - 1) == part[size - 1]));
        for (; bits; bits &= bits - 1, effort += size)
            if (!memcmp(text + at + lowest_bit(bits), part, size))
                return text + at + lowest_bit(bits);
    }
    if (at + WIDTH <= offsets)
        return memmem(text + at, length - at, part, size);
    for (; at < offsets; at++)
        if (text[at] == part[0] && !memcmp(text + at, part, size))
            return text + at;
    return NULL;
}
