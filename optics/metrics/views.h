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
    VIEW_FRINGES,
    VIEW_REMOVAL,
    VIEW_PSD, /* and the next two are not on the part */
    VIEW_PSF,
    VIEW_MTF,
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
    bool derived;            /* it is no map of heights */
    const char *axes;        /* NULL, or for one that is not on the part, the unit of its pitches */
};

extern const struct view_info views[VIEW_COUNT];

struct view_spec {
    int view;            /* enum map_view */
    double tilt_fringes; /* along x across the circle, added to synthetic fringes */
    double extend_mm;    /* by which a removal map's frame grows on each side */
};

struct drawn_view {
    struct frame frame;  /* an image in the back end's memory */
    struct grid grid;    /* whose pixel size is in the unit of the view's axes, if it has its own */
    struct place centre; /* of the part's circle, or zero on such axes */
};

/* Allocates the image. Some views make fits of their own, so analysis->fit must be the caller's
 * copy. */
bool views_draw(const struct analysis *analysis, struct view_spec view,
                const struct metric_spec *spec, struct drawn_view *drawn, struct error *err);

/* The surface's spectrum. */
bool views_spectrum(const struct analysis *analysis, struct spectrum *spectrum, struct error *err);

/* If the workspace is for scattered points, makes the frame a picture of them, in a new image. */
bool cloud_plot(const struct workspace *ws, struct frame *map, struct error *err);
