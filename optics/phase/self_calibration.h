/* Finds each frame's step, tilts and gain from the fringes themselves. */
#pragma once

#include "optics/phase/quality.h"

/* For steps that were not given. They are taken to increase, so their sign is a guess. */
bool guess_steps(const struct fringe_samples *samples, struct fringe_model *model,
                 struct error *err);

/* Refines the model where the fringes allow it, and leaves the samples solved with the one that it
 * keeps. */
bool self_calibrate(struct fringe_samples *samples, struct fringe_model *model,
                    struct fringe_quality *quality, struct error *err);

/* Whether the steps that were found go the way of those that were given. */
bool steps_agree(const struct fringe_model *found, const struct fringe_model *given);
