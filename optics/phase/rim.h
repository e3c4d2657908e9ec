/* Finds a round part in a single frame. */
#pragma once

#include "optics/backend/demodulation.h"
#include "optics/base/warning.h"

/* The circle at which the fringes that cross it stop, less half a pixel, so that no pixel within
 * lies across the rim. The frame is in the host's memory. */
bool rim_find(const struct stack *frame, double aspect, struct circle *circle,
              struct warnings *warnings, struct error *err);
