/* A user's own basis: a stack of maps on the camera's grid. */
#pragma once

#include "optics/base/error.h"
#include "optics/map/bitmask.h"

enum { MOST_MODES = 800, MOST_TERMS_WITH_MODES = 37, MODES_ID_SIZE = 65 };

struct modes {
    char id[MODES_ID_SIZE]; /* two stacks with one id are the same */
    int count, width, height;
    float *pixels; /* map after map, row 0 first, with NaN for no data */

    /* From modes_finish. */
    double gains[MOST_MODES]; /* powers of two that bring each map's peak to just within 1 */
    struct bitmask *lacking;  /* where some map has no data */
};

/* The caller fills in the id and the pixels, then finishes it. NULL when memory runs out. */
struct modes *modes_new(int count, int width, int height);
void modes_free(struct modes *modes); /* accepts NULL */

/* Turns every kind of no data into NaN, and refuses a map that holds nothing but that and zeros. */
bool modes_finish(struct modes *modes, struct error *err);

size_t modes_bytes(const struct modes *modes);

SHARED_INLINE float *modes_map(const struct modes *modes, int index)
{
    return modes->pixels + (size_t)index * modes->width * modes->height;
}

/* Whether the first `count` maps are of the pupil's size, and have data wherever it is set. */
bool modes_cover(const struct modes *modes, int count, const struct bitmask *pupil,
                 struct error *err);

enum { MODES_TEXT_SIZE = 160 };

/* Such as "modes 2, 3 and 7", from the flags of so many. Counts from 1. Returns how many are set.
 */
int modes_name(const bool *flags, int count, char text[MODES_TEXT_SIZE]);
