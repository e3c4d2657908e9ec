/* The classical three-flat test, which holds on the one line that mirroring leaves in place. */
#pragma once

#include "optics/absolute/design.h"

/* Whether the set is three flats in their three pairs, none of them turned. */
bool set_is_classical(const struct set *set);

/*
 * From the three maps along the vertical diameter, each flat along it, less its line. Both are
 * [3][rows]. A row that any map lacks is NaN.
 */
void diameter_solve(const struct set *set, const double *maps, int rows, double *flats);
