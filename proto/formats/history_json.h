/* A map's history, with its quantity and wedge, as the `treatment` of an average or a calibration.
 */
#pragma once

#include "optics/map/map.h"
#include "proto/base/json.h"

json_t *map_history_json(const struct map *map);

/* What is missing or out of range counts as not done. A result's `options` can be read in this way
 * too. */
void map_history_read(json_t *object, struct map *map);

/* Adds what a treatment, or a measurement's options, say of axes and layout. */
void map_history_add_axes(json_t *object, struct map_history *history);
