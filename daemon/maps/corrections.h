/* What `reference` and `subtract` take off a frame, kept warm. */
#pragma once

#include "daemon/jobs/job.h"

/*
 * Settles what the options name in the provenance, and sees that it will last as the result does.
 */
bool corrections_look_up(struct service *service, const struct measure_options *options,
                         struct provenance *provenance, struct error *err);

/* Gives an opened job's measurement its corrections. May wait for a lane. */
bool corrections_attach(struct job *job, struct error *err);

void corrections_release(struct job *job);
