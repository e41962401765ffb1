/* Asks the processor to start loading memory that will be read soon. */
#pragma once
#include <stddef.h>

static inline void prefetch_bytes(const void *start, size_t length) {
#ifdef __GNUC__
    for (size_t at = 0; at < length; at += 64)
        __builtin_prefetch((const char *)start + at);
#endif
}
