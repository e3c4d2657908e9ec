/* How well a model fits the sampled fringes, and the doubts and refusals that follow. */
#pragma once

#include "optics/base/warning.h"
#include "optics/phase/samples.h"

/* From here up, which is about three fringes, the fringes can be told from the lighting. */
#define ENOUGH_DIVERSITY 0.3

/* Below this the phase is nearly one value, and says nothing of the steps. */
#define ENOUGH_SPREAD 0.05

/* Solves the samples with this model. Refuses one that leaves half of them ill posed. */
bool quality_measure(struct fringe_samples *samples, const struct fringe_model *model,
                     struct fringe_quality *quality, struct error *err);

bool quality_judge(struct fringe_samples *samples, const struct fringe_model *model,
                   const struct fringe_quality *quality, struct warnings *warnings,
                   struct error *err);

/* Sets the model's limits on a pixel in the mask, and finds how much of the part they leave
 * unmodulated. The samples were solved with that model. */
void choose_limits(struct fringe_samples *samples, struct fringe_quality *quality,
                   struct fringe_model *model);
