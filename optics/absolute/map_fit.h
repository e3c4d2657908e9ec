/* Reduces each map of a set to its Zernike terms on the circle that all the maps share. */
#pragma once

#include "optics/absolute/footprint.h"
#include "optics/fit/fit.h"

/* The most of the circle that a map may lack. */
#define MOST_HOLES 0.01

/* A flat's pixels reach this far beyond the circle, so that no turned sample falls off them. */
enum { DETAIL_MARGIN = 2 };

/* Makes a measurement's spec fit these terms on this circle, keeping its mask and trim. */
void map_fit_spec(struct fit_spec *spec, int order, struct circle circle);

struct map_fit {
    struct circle circle; /* on the camera */
    struct window window; /* of the frame */
    int order;

    /* `residual` is for the frame less its fit, on window_around(circle, DETAIL_MARGIN). It
     * needs pixels only to fill holes or to read the diameter. `scratch` has room for the larger of
     * that window and the frame, and is needed for those two and for a CGLS solve. */
    struct patch residual;
    float *scratch;
};

/* How many of the circle's pixels took no part in the fit. Refuses too many. */
bool map_fit_holes(const struct map_fit *job, const struct fit_result *fit, size_t *holes,
                   struct error *err);

/* From a workspace that has just made that fit: the terms that the frame has once its holes are
 * filled. The residual keeps the holes. */
bool map_fit_take(const struct map_fit *job, struct workspace *ws, const struct fit_result *fit,
                  double *terms, struct error *err);

/* After map_fit_take: loads the map's residual into a CGLS solve on the residual's window. */
bool map_fit_load_cgls(const struct map_fit *job, struct workspace *ws, struct backend_cgls *cgls,
                       int map, struct error *err);

/* The map along the vertical diameter, for each row of the residual; NaN where it has no data. */
void map_fit_diameter(const struct map_fit *job, const double *terms, double *heights);
