/* Sorting floats in linear time. */
#pragma once

#include "optics/base/common.h"

#include <stdint.h>
#include <string.h>

/* A number that rises with the value. */
SHARED_INLINE uint32_t sort_rank(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 31) | 1U << 31);
}

/* A number whose upper half is that rank, and whose lower half is the tag. */
static inline uint64_t sort_key(float value, uint32_t tag)
{
    return (uint64_t)sort_rank(value) << 32 | tag;
}

static inline float sort_value(uint64_t key)
{
    uint32_t bits = key >> 32;
    bits ^= ((bits >> 31) - 1) | 1U << 31;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* By their upper halves, a byte at a time. `spare` has room for as many. */
static inline void sort_keys(uint64_t *keys, uint64_t *spare, size_t count)
{
    uint32_t starts[4][256] = {{0}};
    for (size_t i = 0; i < count; i++)
        for (int byte = 0; byte < 4; byte++)
            starts[byte][keys[i] >> (32 + 8 * byte) & 255]++;
    for (int byte = 0; byte < 4; byte++) {
        for (uint32_t digit = 0, total = 0; digit < 256; digit++) {
            total += starts[byte][digit];
            starts[byte][digit] = total - starts[byte][digit];
        }
        const uint64_t *from = byte % 2 ? spare : keys;
        uint64_t *to = byte % 2 ? keys : spare;
        for (size_t i = 0; i < count; i++)
            to[starts[byte][from[i] >> (32 + 8 * byte) & 255]++] = from[i];
    }
}
