/* The maps that can be drawn of a measurement: its surface, fit, residual, slopes and so on. */
#pragma once

#include "optics/metrics/metrics.h"

enum map_view {
    VIEW_SURFACE,
    VIEW_FIT,
    VIEW_RESIDUAL,
    VIEW_SLOPE,
    VIEW_SLOPE_X,
    VIEW_SLOPE_Y,
    VIEW_CURVATURE,
    VIEW_SUBAPERTURE,
    VIEW_PSD,
    VIEWS_DRAWN, /* the rest come from the upload */
    VIEW_INPUT = VIEWS_DRAWN,
    VIEW_SCATTER,
    VIEW_WRAPPED, /* and the next two follow enum fringe_view */
    VIEW_MODULATION,
    VIEW_INTENSITY,
    VIEW_COUNT
};

struct view_info {
    const char *name, *unit; /* the second as FITS writes it */
    bool derived;            /* it is no map of heights; if it is drawn, it needs the pixel size */
};

extern const struct view_info views[VIEW_COUNT];

/* Describes in *map an image that it allocates, in the back end's memory. The PSD's pitches are
 * frequencies, per millimetre. */
bool views_draw(const struct analysis *analysis, enum map_view view, const struct metric_spec *spec,
                struct frame *map, double pitch[2], struct error *err);

/* The surface's spectrum. */
bool views_spectrum(const struct analysis *analysis, struct spectrum *spectrum, struct error *err);

/* If the workspace is for scattered points, makes the frame a picture of them, in a new image. */
bool cloud_plot(const struct workspace *ws, struct frame *map, struct error *err);
