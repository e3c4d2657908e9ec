#include "optics/bitmask.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static size_t word_count(const struct bitmask *mask)
{
    return (size_t)mask->height * mask->stride;
}

struct bitmask *bitmask_new(int width, int height)
{
    static atomic_uint_fast64_t last_serial;
    struct bitmask shape = {.width = width, .height = height, .stride = bitmask_stride(width)};
    struct bitmask *mask = calloc(1, sizeof *mask + bitmask_bytes(&shape));
    if (!mask)
        return NULL;
    *mask = shape;
    mask->serial = ++last_serial;
    mask->words = (uint64_t *)(mask + 1);
    return mask;
}

struct bitmask *bitmask_copy(const struct bitmask *mask)
{
    struct bitmask *copy = bitmask_new(mask->width, mask->height);
    if (copy)
        memcpy(copy->words, mask->words, bitmask_bytes(mask));
    return copy;
}

size_t bitmask_count(const struct bitmask *mask)
{
    size_t count = 0;
    for (size_t i = 0; i < word_count(mask); i++)
        count += __builtin_popcountll(mask->words[i]);
    return count;
}

uint64_t bitmask_hash(const struct bitmask *mask)
{
    return XXH3_64bits(mask->words, bitmask_bytes(mask));
}

bool bitmask_equal(const struct bitmask *a, const struct bitmask *b)
{
    return a->width == b->width && a->height == b->height &&
           memcmp(a->words, b->words, bitmask_bytes(a)) == 0;
}

/* The first column at or after `column` whose bit is `value`, or the width. */
static int find(const struct bitmask *mask, int row, int column, bool value)
{
    const uint64_t *words = bitmask_row(mask, row);
    uint64_t wanted = UINT64_MAX << (column % 64);
    for (int i = column / 64; i < mask->stride; i++, wanted = UINT64_MAX) {
        uint64_t hits = (value ? words[i] : ~words[i]) & wanted;
        if (hits)
            return i * 64 + __builtin_ctzll(hits);
    }
    return mask->width;
}

struct span bitmask_extent(const struct bitmask *mask, int row)
{
    const uint64_t *words = bitmask_row(mask, row);
    for (int i = mask->stride - 1; i >= 0; i--)
        if (words[i])
            return (struct span){find(mask, row, 0, true), i * 64 + 63 - __builtin_clzll(words[i])};
    return (struct span){0, -1};
}

struct span bitmask_next_run(const struct bitmask *mask, int row, int column)
{
    int first = find(mask, row, column, true);
    return (struct span){first, find(mask, row, first, false) - 1};
}

void bitmask_fill(struct bitmask *mask, int row, struct span span, bool value)
{
    if (span.first > span.last)
        return;
    uint64_t *words = bitmask_row(mask, row);
    for (int i = span.first / 64; i <= span.last / 64; i++) {
        uint64_t bits = UINT64_MAX;
        if (i == span.first / 64)
            bits &= UINT64_MAX << (span.first % 64);
        if (i == span.last / 64)
            bits &= UINT64_MAX >> (63 - span.last % 64);
        words[i] = value ? words[i] | bits : words[i] & ~bits;
    }
}

void bitmask_intersect(struct bitmask *mask, const struct bitmask *other)
{
    for (size_t i = 0; i < word_count(mask); i++)
        mask->words[i] &= other->words[i];
}

void bitmask_subtract(struct bitmask *mask, const struct bitmask *other)
{
    for (size_t i = 0; i < word_count(mask); i++)
        mask->words[i] &= ~other->words[i];
}

struct bounds bitmask_bounds(const struct bitmask *mask)
{
    struct bounds bounds = {{mask->width, -1}, {mask->height, -1}};
    for (int row = 0; row < mask->height; row++) {
        struct span extent = bitmask_extent(mask, row);
        if (extent.first > extent.last)
            continue;
        bounds.columns = (struct span){min_int(bounds.columns.first, extent.first),
                                       max_int(bounds.columns.last, extent.last)};
        bounds.rows = (struct span){min_int(bounds.rows.first, row), row};
    }
    return bounds;
}

void bitmask_invert(struct bitmask *mask)
{
    for (size_t i = 0; i < word_count(mask); i++)
        mask->words[i] = ~mask->words[i];
    for (int row = 0; row < mask->height; row++)
        bitmask_fill(mask, row, (struct span){mask->width, mask->stride * 64 - 1}, false);
}

void bitmask_unite(struct bitmask *mask, const struct bitmask *other)
{
    for (size_t i = 0; i < word_count(mask); i++)
        mask->words[i] |= other->words[i];
}
