/* Masks of one bit a pixel, and the spans and bounds of their set pixels. */
#pragma once

#include "optics/base/common.h"

#include <stdbool.h>
#include <stdint.h>

/* Rows are padded with zeros to a multiple of this, so that kernels read whole groups. */
enum { BITMASK_ROW_BITS = 256 };

/* Columns first to last, inclusive. Empty when first > last. */
struct span {
    int first, last;
};

struct bitmask {
    int width, height;
    int stride;      /* words in a row */
    uint64_t serial; /* unique to this mask: lets a back end know its own copy */
    uint64_t *words; /* column c is bit c % 64 of word c / 64 */
    /* NULL, except in a struct mask whose words are on a GPU. The host's may then be NULL. */
    uint64_t *on_device;
};

SHARED_INLINE int span_length(struct span span)
{
    return span.last + 1 - span.first;
}

/* Empty when they do not meet. */
SHARED_INLINE struct span span_overlap(struct span a, struct span b)
{
    struct span both = {max_int(a.first, b.first), min_int(a.last, b.last)}, none = {0, -1};
    return both.first <= both.last ? both : none;
}

SHARED_INLINE int bitmask_stride(int width)
{
    return (int)(round_up(width, BITMASK_ROW_BITS) / 64);
}

SHARED_INLINE uint64_t *bitmask_row(const struct bitmask *mask, int row)
{
    return mask->words + (size_t)row * mask->stride;
}

SHARED_INLINE size_t bitmask_bytes(const struct bitmask *mask)
{
    return (size_t)mask->height * mask->stride * sizeof(uint64_t);
}

SHARED_INLINE bool bit_at(const uint64_t *row, int column)
{
    return row[column / 64] >> (column % 64) & 1;
}

SHARED_INLINE bool bitmask_at(const struct bitmask *mask, int row, int column)
{
    return bit_at(bitmask_row(mask, row), column);
}

/* As bitmask_at, but any place may be asked for: those off the mask's grid are clear. */
SHARED_INLINE bool bitmask_holds(const struct bitmask *mask, int row, int column)
{
    return (unsigned)row < (unsigned)mask->height && (unsigned)column < (unsigned)mask->width &&
           bitmask_at(mask, row, column);
}

/* The 64 pixels from any place on, of which those off the grid are clear. */
SHARED_INLINE uint64_t bitmask_word_from(const struct bitmask *mask, int row, int column)
{
    if ((unsigned)row >= (unsigned)mask->height)
        return 0;
    const uint64_t *words = bitmask_row(mask, row);
    int bit = column & 63, i = (column - bit) / 64;
    uint64_t low = (unsigned)i < (unsigned)mask->stride ? words[i] : 0,
             high = bit > 0 && (unsigned)(i + 1) < (unsigned)mask->stride ? words[i + 1] : 0;
    return low >> bit | high << 1 << (63 - bit);
}

/* The bits of a row's word that lie in a span. */
SHARED_INLINE uint64_t span_word(struct span span, int word)
{
    int first = max_int(span.first - 64 * word, 0), last = min_int(span.last - 64 * word, 63);
    return first > last ? 0 : UINT64_MAX << first & UINT64_MAX >> (63 - last);
}

/* A serial that no mask or map has had. */
uint64_t next_serial(void);

/* These three give NULL when memory runs out; release with free(). */
struct bitmask *bitmask_new(int width, int height); /* all clear */
struct bitmask *bitmask_unwritten(int width, int height);
struct bitmask *bitmask_copy(const struct bitmask *mask);

size_t bitmask_count(const struct bitmask *mask);
uint64_t bitmask_hash(const struct bitmask *mask);
bool bitmask_equal(const struct bitmask *a, const struct bitmask *b);

/* From the row's first set pixel to its last. */
struct span bitmask_extent(const struct bitmask *mask, int row);

/* The first run of set pixels at or after `column`. */
struct span bitmask_next_run(const struct bitmask *mask, int row, int column);

/* The span must lie within the row, or be empty. */
void bitmask_fill(struct bitmask *mask, int row, struct span span, bool value);

/* Clears the rest of the row. */
void bitmask_keep(struct bitmask *mask, int row, struct span span);

enum combination { IN_BOTH, IN_EITHER, IN_FIRST_ONLY, IN_ONE_ONLY };

SHARED_INLINE uint64_t words_combined(uint64_t a, enum combination how, uint64_t b)
{
    return how == IN_BOTH         ? a & b
           : how == IN_EITHER     ? a | b
           : how == IN_FIRST_ONLY ? a & ~b
                                  : a ^ b;
}

/* All three have one shape, and `to` may be either of the others. */
void bitmask_combine(const struct bitmask *a, enum combination how, const struct bitmask *b,
                     struct bitmask *to);

static inline void bitmask_intersect(struct bitmask *mask, const struct bitmask *other)
{
    bitmask_combine(mask, IN_BOTH, other, mask);
}

static inline void bitmask_unite(struct bitmask *mask, const struct bitmask *other)
{
    bitmask_combine(mask, IN_EITHER, other, mask);
}

static inline void bitmask_subtract(struct bitmask *mask, const struct bitmask *other)
{
    bitmask_combine(mask, IN_FIRST_ONLY, other, mask);
}

void bitmask_invert(struct bitmask *mask);

/* Where a mask's first pixel lies on another grid. */
struct shift {
    int columns, rows;
};

/* Writes all of `to`, which is clear where the mask does not reach. */
void bitmask_move(const struct bitmask *mask, struct shift shift, struct bitmask *to);

/* The same on a new grid of this size. NULL when memory runs out. */
struct bitmask *bitmask_moved(const struct bitmask *mask, struct shift shift, int width,
                              int height);

/* The smallest rectangle that holds the set pixels. */
struct bounds {
    struct span columns, rows;
};

struct bounds bitmask_bounds(const struct bitmask *mask);

/* Of a mask whose rows have these extents. */
struct bounds bounds_of_rows(const struct span *extents, int height);

/* A line of pixels on a mask's grid. */
struct ray {
    int row, column, down, across; /* its first pixel, and the step to the next */
    int length;
};

SHARED_INLINE bool ray_meets(const struct ray *ray, int step, const struct bitmask *mask)
{
    return bitmask_holds(mask, ray->row + step * ray->down, ray->column + step * ray->across);
}
