/* The surface's local shape: its derivatives, and its RMS in a moving window. `to` may be NULL. */
#pragma once

#include "optics/inspect/metrics.h"

/* In nanometres per millimetre, which are microradians, or per square millimetre. */
bool texture_derivative(const struct inspector *inspector, const struct metric_spec *spec,
                        const struct patch *surface, enum derivative derivative,
                        const struct patch *to, struct magnitudes *magnitudes, struct error *err);

/* A window_mm of 0 stands for a quarter of the part. */
bool texture_windows(const struct inspector *inspector, double window_mm,
                     const struct patch *surface, const struct patch *to, struct subaperture *worst,
                     struct error *err);
