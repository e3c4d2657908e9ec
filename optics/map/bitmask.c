#include "optics/map/bitmask.h"

#include "optics/base/hashing.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static size_t word_count(const struct bitmask *mask)
{
    return (size_t)mask->height * mask->stride;
}

uint64_t next_serial(void)
{
    static atomic_uint_fast64_t last;
    return ++last;
}

static struct bitmask *allocate(int width, int height, bool cleared)
{
    struct bitmask shape = {width, height, bitmask_stride(width), .serial = next_serial()};
    size_t bytes = sizeof shape + bitmask_bytes(&shape);
    struct bitmask *mask = cleared ? calloc(1, bytes) : malloc(bytes);
    if (mask) {
        *mask = shape;
        mask->words = (uint64_t *)(mask + 1);
    }
    return mask;
}

struct bitmask *bitmask_new(int width, int height)
{
    return allocate(width, height, true);
}

struct bitmask *bitmask_unwritten(int width, int height)
{
    return allocate(width, height, false);
}

struct bitmask *bitmask_copy(const struct bitmask *mask)
{
    struct bitmask *copy = allocate(mask->width, mask->height, false);
    if (copy)
        memcpy(copy->words, mask->words, bitmask_bytes(mask));
    return copy;
}

size_t bitmask_count(const struct bitmask *mask)
{
    size_t count = 0;
    const uint64_t *end = mask->words + word_count(mask);
    for (const uint64_t *word = mask->words; word < end; word += BITMASK_ROW_BITS / 64)
        count += (__builtin_popcountll(word[0]) + __builtin_popcountll(word[1])) +
                 (__builtin_popcountll(word[2]) + __builtin_popcountll(word[3]));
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
    int first = span.first / 64, last = span.last / 64;
    uint64_t head = UINT64_MAX << span.first % 64, tail = UINT64_MAX >> (63 - span.last % 64);
    if (first == last)
        head = tail = head & tail;
    words[first] = value ? words[first] | head : words[first] & ~head;
    words[last] = value ? words[last] | tail : words[last] & ~tail;
    for (int i = first + 1; i < last; i++)
        words[i] = value ? UINT64_MAX : 0;
}

void bitmask_keep(struct bitmask *mask, int row, struct span span)
{
    bitmask_fill(mask, row, (struct span){0, span.first - 1}, false);
    bitmask_fill(mask, row, (struct span){span.last + 1, mask->width - 1}, false);
}

VECTORISED void bitmask_combine(const struct bitmask *a, enum combination how,
                                const struct bitmask *b, struct bitmask *to)
{
    const uint64_t *first = a->words, *second = b->words;
    uint64_t *words = to->words;
    INDEPENDENT
    for (size_t i = 0, count = word_count(to); i < count; i++)
        words[i] = words_combined(first[i], how, second[i]);
}

static const struct bounds no_bounds = {{INT_MAX / 2, -1}, {INT_MAX / 2, -1}};

static struct bounds with_row(struct bounds bounds, int row, struct span extent)
{
    return extent.first > extent.last
               ? bounds
               : (struct bounds){{min_int(bounds.columns.first, extent.first),
                                  max_int(bounds.columns.last, extent.last)},
                                 {min_int(bounds.rows.first, row), row}};
}

struct bounds bitmask_bounds(const struct bitmask *mask)
{
    struct bounds bounds = no_bounds;
    for (int row = 0; row < mask->height; row++)
        bounds = with_row(bounds, row, bitmask_extent(mask, row));
    return bounds;
}

struct bounds bounds_of_rows(const struct span *extents, int height)
{
    struct bounds bounds = no_bounds;
    for (int row = 0; row < height; row++)
        bounds = with_row(bounds, row, extents[row]);
    return bounds;
}

void bitmask_invert(struct bitmask *mask)
{
    for (size_t i = 0; i < word_count(mask); i++)
        mask->words[i] = ~mask->words[i];
    for (int row = 0; row < mask->height; row++)
        bitmask_fill(mask, row, (struct span){mask->width, mask->stride * 64 - 1}, false);
}

void bitmask_move(const struct bitmask *mask, struct shift shift, struct bitmask *to)
{
    for (int row = 0; row < to->height; row++)
        for (int i = 0; i < to->stride; i++)
            bitmask_row(to, row)[i] =
                bitmask_word_from(mask, row - shift.rows, 64 * i - shift.columns) &
                span_word((struct span){0, to->width - 1}, i);
}

struct bitmask *bitmask_moved(const struct bitmask *mask, struct shift shift, int width, int height)
{
    struct bitmask *moved = bitmask_unwritten(width, height);
    if (moved)
        bitmask_move(mask, shift, moved);
    return moved;
}
