/* What a measurement's limits and uncertainties come to, once its frame is known. */
#pragma once

#include "proto/measurement/measure_options.h"

/*
 * Turns waves and fringes into nanometres, and gives each limit its uncertainty. Refuses a wave or
 * a fringe whose height is unknown, or could be meant in two ways.
 */
bool limit_options_resolve(struct measure_options *options, const struct meaning *meaning,
                           struct warnings *warnings, struct error *err);
