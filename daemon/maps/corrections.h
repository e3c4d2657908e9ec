/* The maps that the options `reference` and `subtract` take off a frame, and their cache. */
#pragma once

#include "daemon/maps/measurement.h"

/* Notes in the provenance what the options name, and refuses what cannot serve. */
bool corrections_look_up(struct loader *loader, const struct measure_options *options,
                         struct provenance *provenance, struct error *err);

/* Puts them in the recipe of a measurement of this map. May wait for a lane. */
bool corrections_attach(struct measurement *measurement, const struct map *map, struct error *err);

void corrections_release(struct measurement *measurement);
