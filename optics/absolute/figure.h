/* A calibrated flat as a map, and its PV and RMS. */
#pragma once

#include "optics/absolute/design.h"
#include "optics/fit/fit.h"

struct figure {
    int order;
    const double *terms;  /* in ANSI order; one that is NaN is left out */
    struct patch detail;  /* what the terms lack; has no pixels for a Zernike solution */
    struct circle circle; /* on the camera */
    double shift;         /* of the detail, as detail_shift gave it */
};

/* The PV and RMS of each figure less its plane. The figures share an order and a circle, and all
 * have detail or none. */
bool figures_measure(struct workspace *ws, const struct figure *figures, int count,
                     struct pv_rms *results, struct error *err);

/*
 * Fills the patch with the figure as seen facing it, less its plane. Given `mirrored_on`, it is
 * drawn on that circle as it appears when it is the reference.
 */
bool figure_draw(struct workspace *ws, const struct figure *figure,
                 const struct circle *mirrored_on, const struct patch *map, struct error *err);
