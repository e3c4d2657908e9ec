/* Another program's table of coefficients, and what a fit must come to if it is to be that table.
 */
#pragma once

#include "optics/base/error.h"
#include "optics/basis/zernike.h"

enum { MOST_PRINTED = 231 };

/* Programs zero or null these two, so a table is tried without them if it must be. A set. */
enum { WITHOUT_POWER = 1, WITHOUT_SPHERICAL = 2, WITHOUT_SETS = 4 };

struct printed_table {
    int count;
    double values[MOST_PRINTED]; /* NaN where it printed none */
};

/* The step to which most of its values were rounded, or 0. */
double printed_step(const struct printed_table *table);

/* Piston and tilt are alignment, and never count. */
static inline bool term_counts(struct term term, unsigned without)
{
    return term.n > 1 && !(term.m == 0 && term.n <= 4 && without >> (term.n / 2 - 1) & 1);
}

/*
 * The RMS error, in the table's unit, within which a fit is unlikely to come by chance, if its
 * entries are these terms. NaN if those that count are too few or too coarse to tell.
 */
double printed_tolerance(const struct printed_table *table, const struct term *terms,
                         unsigned without);
