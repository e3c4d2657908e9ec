/* What the seams of a solved stitch show of its faults. */
#pragma once

#include "optics/combine/stitch.h"

/* An error of under this RMS is always harmless. */
#define HARMLESS_NM 0.5

/* Also sets the stitch's uncertainty, from the error gain of its sharp seams. */
bool stitch_doubt(struct stitch *stitch, const struct seams *blurred, double error_gain,
                  const struct workspace *ws, struct warnings *warnings, struct error *err);
