/* The surface's power spectral density, in nm^2 mm^2. Both functions fill its small holes. */
#pragma once

#include "optics/inspect/metrics.h"

bool psd_spectrum(struct inspector *inspector, const struct patch *surface,
                  struct spectrum *spectrum, enum taper_shape *shape, struct error *err);

/* With no bands, it takes the widest that the sampling supports. */
bool psd_bands(struct inspector *inspector, const struct numbers *bands_mm,
               const struct patch *surface, struct metric_values *values, struct error *err);
