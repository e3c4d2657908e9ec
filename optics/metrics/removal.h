/* A polishing machine's hit map: how much must come off at each pixel. */
#pragma once

#include "optics/fit/part.h"

/*
 * Allocates the surface less its lowest point. With a margin, in columns and rows, the frame grows
 * by that on each side, and the heights go on over all of it as a membrane would.
 */
bool removal_draw(const struct analysis *analysis, struct extent margin, struct patch *image,
                  struct error *err);
