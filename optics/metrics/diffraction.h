/* The image of a point through the part, by diffraction. docs/inspection.md has the definitions.
 */
#pragma once

#include "optics/metrics/curves.h"
#include "optics/metrics/metrics.h"

/* A PSF's pixels to lambda / D. */
enum { PSF_STEPS = 4 };

/* Each makes fits of its own, so analysis->fit must be the caller's copy. */

bool diffraction_values(const struct analysis *analysis, struct light light,
                        struct psf_values *values, struct error *err);

/* Each allocates an image with zero in its middle pixel. The MTF's pitches are shares of the
 * cut-off. */
bool diffraction_draw_psf(const struct analysis *analysis, struct light light, struct patch *image,
                          struct error *err);
bool diffraction_draw_mtf(const struct analysis *analysis, struct light light, struct patch *image,
                          double pitch[2], struct error *err);

/* The MTF along x and y, up to the cut-off. NULL on failure. Release with free(). */
struct curve *diffraction_mtf_curve(const struct analysis *analysis, struct light light,
                                    struct error *err);
