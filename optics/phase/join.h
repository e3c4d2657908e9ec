/* Islands are unwrapped apart. This finds the whole fringes that put them on one smooth surface. */
#pragma once

#include "optics/fit/part.h"

struct joining {
    int islands;
    int unsure; /* of those, how many no whole number of fringes clearly fits */
    size_t unsure_pixels;
};

/*
 * Moves each island of the pupil to the largest one's surface, or makes it no data if it is unsure.
 * `fringe` is in the map's pixel values. *map stays as it is if nothing has to move.
 */
bool join_islands(struct workspace *ws, const struct bitmask *pupil, double fringe, struct map *map,
                  struct joining *joining, struct error *err);
