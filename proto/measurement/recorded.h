/*
 * The options under which a stored result's map is drawn again. They are what the result says was
 * done, and not what was asked for, so a later change of a default or a check cannot alter the map.
 */
#pragma once

#include "proto/measurement/measure_options.h"

/* From the body of a result that is done. They hold no limits. */
bool recorded_options(const char *body, struct measure_options *options, struct error *err);

/*
 * The map that a result's steps left, without its samples: its grid, its meaning, and a history
 * that takes in those steps. False when it is no finished result.
 */
bool recorded_map(json_t *result, struct map *map);
