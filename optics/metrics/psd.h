/* The surface's power spectral density, in nm^2 mm^2, and its RMS in bands of periods. */
#pragma once

#include "optics/metrics/form_metrics.h"

/* Under a window, for the curve and the view. It fills the surface's small holes. */
bool psd_spectrum(const struct analysis *analysis, const struct patch *surface,
                  struct spectrum *spectrum, struct error *err);

/*
 * With no window, so that the rim counts as much as the middle. Figure would then step to zero at
 * the rim and reach every band, so it is taken off first. With no bands, it takes the widest that
 * the sampling supports.
 */
bool psd_bands(const struct analysis *analysis, const struct form_metrics *form,
               const struct numbers *bands_mm, struct metric_values *values, struct error *err);
