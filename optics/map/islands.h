/* A mask's connected regions. Pixels join through their four neighbours. */
#pragma once

#include "optics/map/bitmask.h"

/* A speck is an island with under a hundredth of the largest one's pixels; the rest are pieces. */
struct island_count {
    int pieces;
    size_t all, largest, in_specks, dropped; /* pixels */
};

enum islands_choice { ISLANDS_ALL, ISLANDS_LARGEST, ISLANDS_AUTO };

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

/*
 * Counts the islands, and drops those that the choice does not keep. Of two equal islands, the one
 * that starts first is the larger. A view is detached only if it must change.
 */
bool islands_choose(struct bitmask **mask, enum islands_choice choice, struct island_count *count);

bool islands_drop_specks(struct bitmask *mask);
bool islands_drop_outer_specks(struct bitmask *mask); /* keeps those that the rest encloses */

/* The islands of clear pixels, up to this size, that do not reach the frame's edge. Free it. */
struct bitmask *islands_small_holes(const struct bitmask *mask, size_t most_pixels);
