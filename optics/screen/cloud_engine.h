/* What fits and draws a cloud of points. It works on the host, and keeps nothing warm. */
#pragma once

#include "optics/map/cloud.h"
#include "optics/screen/screen.h"

/* The places are borrowed. NULL on failure. */
struct fitter *cloud_fitter_new(struct cloud cloud, struct error *err);
void cloud_fitter_free(struct fitter *fitter); /* accepts NULL */

/* As pupil_find. Of the spec, it heeds the rectangle, the circles and the obscuration. */
bool cloud_pupil_find(struct pupil *pupil, struct cloud cloud, const struct bitmask *valid,
                      const struct pupil_spec *spec, struct warnings *warnings, struct error *err);

/* As screen_fitted, but it refuses a mark for no data. `level` has been taken off the pixels. */
bool cloud_screen(const struct screening *screening, double level, const struct fitter *fitter,
                  const struct fit_result *fit, struct warnings *warnings, struct error *err);

/* If the workshop is a cloud's, makes the map a picture of its points, which it borrows. */
bool cloud_plot(const struct workshop *shop, struct frame *map, struct error *err);
