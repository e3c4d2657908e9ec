/* Moving a map to another grid, for the steps that turn it or change its size. */
#pragma once

#include "optics/steps/step.h"

/* Both free the old map, which must be an image that the step has made, and put the new one in
 * *map. */

/* `step` takes a pixel to its place on a grid of this size. `option` is named in refusals. */
bool regrid_project(const struct workspace *ws, struct map *map, const char *option,
                    struct projection step, struct place size, struct error *err);

/* Each pixel is the mean of a square. */
bool regrid_bin(const struct workspace *ws, struct map *map, int factor, struct error *err);

/* Scales about the frame's outer corner, so that its edges stay where they are. */
struct projection projection_zoom(double factor);

/* Mirrors, and then turns counter-clockwise as seen. Quarter turns are exact. */
struct projection projection_turning(struct projection first, unsigned flip, double degrees);

/* Where the reshaping takes the map's pixels, and the size and the aspect of its new grid. */
bool reshaping_project(const struct reshaping *reshaping, const struct map *map,
                       struct projection *onward, struct place *size, struct error *err);
double reshaping_aspect(const struct reshaping *reshaping, const struct map *map);
