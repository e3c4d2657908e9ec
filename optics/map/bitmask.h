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

/* What a back end may note while it finds a valid mask, which spares the host from reading the
 * mask. */
struct digest {
    size_t pixels;
    uint64_t hash;
    const struct span *extents; /* of each row */
};

struct bitmask {
    int width, height;
    int stride;      /* words in a row */
    uint64_t serial; /* unique to this mask: lets a back end know its own copy */
    uint64_t *words; /* column c is bit c % 64 of word c / 64 */
    /* 0, or the serial of a lane's valid mask with the same bits, so that this one need not be
     * uploaded. */
    uint64_t twin;
    const struct digest *digest; /* or NULL */
    bool is_view;                /* from bitmask_view */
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
static inline bool bitmask_holds(const struct bitmask *mask, int row, int column)
{
    return (unsigned)row < (unsigned)mask->height && (unsigned)column < (unsigned)mask->width &&
           bitmask_at(mask, row, column);
}

/* A serial that no mask or map has had. */
uint64_t next_serial(void);

/* A new mask is all clear. These three give NULL when memory runs out; release with free(). */
struct bitmask *bitmask_new(int width, int height);
struct bitmask *bitmask_copy(const struct bitmask *mask);

/* A view has its own serial, but borrows the mask's words and digest, and is only to be read. */
struct bitmask *bitmask_view(const struct bitmask *mask);

/* Turns a view into a copy with the same serial, and leaves a copy be. False when memory runs out.
 */
bool bitmask_detach(struct bitmask **mask);

size_t bitmask_count(const struct bitmask *mask);

/* Equal valid masks from one back end have equal hashes. */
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

/* The other mask has the same shape. */
void bitmask_intersect(struct bitmask *mask, const struct bitmask *other);
void bitmask_unite(struct bitmask *mask, const struct bitmask *other);
void bitmask_subtract(struct bitmask *mask, const struct bitmask *other);
void bitmask_invert(struct bitmask *mask);

/* Where a mask's first pixel lies on another grid. */
struct shift {
    int columns, rows;
};

/* On a grid of this size, clear where the mask does not reach. NULL when memory runs out. */
struct bitmask *bitmask_moved(const struct bitmask *mask, struct shift shift, int width,
                              int height);

/* The smallest rectangle that holds the set pixels. */
struct bounds {
    struct span columns, rows;
};

/* Also writes each row's extent, unless `extents` is NULL. */
struct bounds bitmask_outline(const struct bitmask *mask, struct span *extents);

static inline struct bounds bitmask_bounds(const struct bitmask *mask)
{
    return bitmask_outline(mask, NULL);
}
