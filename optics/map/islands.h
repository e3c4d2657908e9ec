/* A mask's connected regions. Pixels join through their four neighbours. */
#pragma once

#include "optics/map/bitmask.h"

#include <math.h>

/* A speck is an island with under a hundredth of the largest one's pixels; the rest are pieces. */
struct island_count {
    int pieces;
    size_t all, largest, in_specks, dropped; /* pixels */
};

SHARED_INLINE bool island_is_speck(size_t pixels, size_t largest)
{
    return (double)pixels < 0.01 * (double)largest;
}

/*
 * The pixels around a pit or a bump often drop out, so a speck within the part is the part's. It is
 * enclosed if pieces lie on all four sides of its first run, within so many pixels.
 */
SHARED_INLINE int islands_reach(size_t largest)
{
    return max_int((int)(0.08 * sqrt((double)largest)), 4);
}

enum islands_choice {
    ISLANDS_ALL,
    ISLANDS_LARGEST, /* of two equal islands, the one that starts first */
    ISLANDS_AUTO,    /* the pieces, and the specks that they enclose */
    ISLANDS_PIECES,
};

/* A run of pixels along a row. Its island's root is the island's first run, which holds its size.
 */
struct island_run {
    uint16_t row, first, last;
    int parent, pixels;
};

struct islands {
    struct island_run *runs;
    int count, capacity;
};

/* These fail when memory runs out. */

/* Lists the runs in order, each with its root as its parent. Start zeroed, and free the runs. */
bool islands_label(const struct bitmask *mask, struct islands *islands);

/* Counts the islands. If it drops any, it writes the rest to `kept`, which may be the mask. */
bool islands_choose(const struct bitmask *mask, enum islands_choice choice, struct bitmask *kept,
                    struct island_count *count);

static inline bool islands_count(const struct bitmask *mask, struct island_count *count)
{
    return islands_choose(mask, ISLANDS_ALL, NULL, count);
}

static inline bool islands_keep(struct bitmask *mask, enum islands_choice choice)
{
    struct island_count count;
    return islands_choose(mask, choice, mask, &count);
}

/* Writes the islands of clear pixels, up to this size, that do not reach the frame's edge. */
bool islands_find_holes(const struct bitmask *mask, size_t most_pixels, struct bitmask *holes);

/* The same in a new mask, for the caller to free, or NULL. */
struct bitmask *islands_small_holes(const struct bitmask *mask, size_t most_pixels);
