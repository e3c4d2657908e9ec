/* flatctl simulate --interferogram: the camera that the measurement options describe. */
#pragma once

#include "optics/simulate_fringes.h"
#include "proto/options/settings.h"

/*
 * Adds its defaults to the settings, so that the daemon is told the same. `tilt_fringes` may be
 * NaN. Without an interferogram, the acquisition has no frames.
 */
bool acquisition_design(struct settings *settings, double tilt_fringes,
                        struct acquisition *acquisition, struct error *err);

/* Fringes under two pixels wide would look like those of another part. */
bool acquisition_resolves(const struct acquisition *acquisition, const struct simulation *part,
                          struct error *err);
