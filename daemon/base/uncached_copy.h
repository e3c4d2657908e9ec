/* A copy for bytes that only a GPU will read. It goes straight to memory, where memcpy would first
 * read each line that it writes into the cache. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

static inline void uncached_copy(uint8_t *to, const uint8_t *from, size_t size)
{
    enum { LINE = 64 };
    size_t head = -(uintptr_t)to % LINE, at = head < size ? head : size;
    memcpy(to, from, at);
    for (; at + LINE <= size; at += LINE)
        for (size_t i = at; i < at + LINE; i += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    memcpy(to + at, from + at, size - at);
    _mm_sfence();
}
#else
#define uncached_copy memcpy
#endif
