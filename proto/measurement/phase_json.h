/* A result's `phase`. */
#pragma once

#include "optics/steps/step.h"
#include "proto/base/json.h"

/* NULL when memory runs out. */
json_t *phase_json(const struct phase_report *phase);

/* Reads the model back. Its count is 0 if there is none. */
void phase_read_model(json_t *phase, struct fringe_model *model);
