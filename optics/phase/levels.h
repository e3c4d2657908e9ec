/* Typical values among some thousands of sampled pixels. */
#pragma once

#include "optics/map/bitmask.h"
#include "optics/map/frame.h"

/* One of a sequence of a box's pixels, of which any first few are spread evenly. */
static inline struct position sample_place(struct bounds box, uint32_t number)
{
    /* By two irrational steps, since even ones could keep time with the fringes. */
    uint64_t down = (uint32_t)(number * 0xC13FA9A9U), across = (uint32_t)(number * 0x91E10DA5U);
    return (struct position){box.rows.first + (int)(down * (uint32_t)span_length(box.rows) >> 32),
                             box.columns.first +
                                 (int)(across * (uint32_t)span_length(box.columns) >> 32)};
}

/* These two reorder the values, none of which may be NaN. */

/* The one that this share of them lie below, or 0 of none. */
float quantile_of(float *values, int count, double share);

/* The median of the bright values, among which may lie any number of dark ones. */
float pupil_level(float *values, int count);
