/* Hints about memory. A large table is in no cache, and waiting for memory is most of what an update costs. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

/* Asks the processor to start loading bytes that will be needed soon. */
static inline void prefetch_bytes(const void *start, size_t length) {
#ifdef __GNUC__
    for (size_t at = 0; at < length; at += 64)
        __builtin_prefetch((const char *)start + at);
#endif
}

/* Asks for huge pages within an allocation, so that a random access needs no walk of the page tables. */
static inline void prefer_huge_pages(void *start, size_t length) {
#ifdef MADV_HUGEPAGE
    const uintptr_t huge = 2 << 20, first = (uintptr_t)start & ~(uintptr_t)4095;
    if (length >= 2 * huge)
        madvise((void *)first, (uintptr_t)start + length - first, MADV_HUGEPAGE);
#endif
}
