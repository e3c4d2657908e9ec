/* Simulates what an interferometer's 8-bit camera sees of a surface. */
#pragma once

#include "optics/phase/interferogram.h"
#include "optics/simulate.h"

struct acquisition {
    int frames;
    bool is_mosaic;
    double steps_deg[MOST_FRAMES]; /* of each frame, or of a mosaic's cell */
    double fringe_nm;
    double tilt_fringes; /* across the disc, rising to the right */
};

/*
 * Writes the counts of each frame in turn, row 0 first, and advances the random state.
 * False when memory runs out.
 */
bool simulate_fringes(const struct simulation *part, const struct acquisition *acquisition,
                      uint64_t *random, uint8_t *counts);
