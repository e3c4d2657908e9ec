/* The surface's local shape: its derivatives, and its RMS in a moving window. `to` may be NULL. */
#pragma once

#include "optics/metrics/metrics.h"

/*
 * No stencil or square window gets right up to a curved rim or a dropout, so `coverage` falls short
 * on any part. The reach is the share of the part that lies in or beside what was seen: within two
 * pixels of a stencil, or a quarter of its side of a window. From this share up, it is the whole.
 */
#define WHOLE_REACH 0.95

/* The reach of a slope that was found at `count` pixels. */
bool texture_slope_reach(const struct analysis *analysis, double count, double *reach,
                         struct error *err);

/* In nanometres per millimetre, which are microradians, or per square millimetre. */
bool texture_derivative(const struct analysis *analysis, const struct metric_spec *spec,
                        const struct patch *surface, enum derivative derivative,
                        const struct patch *to, struct magnitudes *magnitudes, struct error *err);

/* A window_mm of 0 stands for a quarter of the part. */
bool texture_windows(const struct analysis *analysis, double window_mm, const struct patch *surface,
                     const struct patch *to, struct subaperture *worst, struct error *err);
