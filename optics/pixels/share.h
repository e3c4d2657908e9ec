/* The CPU's operations, and how they share an image's work between threads. */
#pragma once

#include "optics/cpu/team.h"
#include "optics/pixels/formulas.h"

#define DECLARE(name) PIXEL_OP_TYPE(name) cpu_##name;
PIXEL_OPS(DECLARE)
#undef DECLARE

enum { BAND_ROWS = 32, MOST_BANDS = FRAME_MAX_SIDE / BAND_ROWS };

/* As team_share, on as many threads as the image deserves. */
bool share_out(const struct workshop *shop, const struct patch *image, struct shares shares,
               struct error *err);

void share_rows(const struct workshop *shop, struct window window,
                void (*work)(const void *context, int row), const void *context);

static inline int pieces_of(int length, int each)
{
    return (length + each - 1) / each;
}

static inline void fill_with(float *pixels, int count, float value)
{
    for (int i = 0; i < count; i++)
        pixels[i] = value;
}
