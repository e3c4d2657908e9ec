/* What it means for a measurement that its input was derived from other maps. */
#pragma once

#include "proto/measurement/result.h"

/* Takes over the maps' doubts. It may come with their profile, which must not be applied twice. */
bool derived_map_open(struct result *result, struct error *err);

/* Settles those doubts that depend on its figures, before they are judged. */
void derived_map_doubt(struct result *result);
