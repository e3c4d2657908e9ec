/* How the maps of a stitch differ in power. The seams show little of that, but what the maps share
 * of it grows as the square of the part's size, as a reference's power does. */
#pragma once

#include "optics/combine/seams.h"

/* In nanometres for each square pixel of the stitch. Both are zero if noise explains the seams. */
struct power_drift {
    double range;  /* from the most concave map to the most convex */
    double shared; /* the likely error of their mean */
};

/* From blurred seams. `variance` is that of one independent value in them, with what the powers
 * add to it, and `area` the number of pixels that share one. */
bool power_drift_find(const struct seams *seams, const struct workspace *ws, double variance,
                      double area, struct power_drift *drift, struct error *err);
