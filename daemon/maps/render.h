/* The maps and curves of a measurement whose frame is still held. */
#pragma once

#include "daemon/api/exports.h"
#include "daemon/jobs/job.h"

/* Each measures the job again. */

/* Fills in all of *map but its name. */
bool render_map(struct job *job, enum map_view view, struct drawn_map *map, struct error *err);

/* For a view that is drawn, straight from the lane's image. */
bool render_picture(struct job *job, const struct map_options *options, struct picture *picture,
                    struct error *err);

enum curve_kind { CURVE_PROFILE, CURVE_HISTOGRAM, CURVE_PSD };

/* NULL on failure. Release it with free(). */
struct curve *render_curve(struct job *job, enum curve_kind kind,
                           const struct curve_options *options, struct error *err);
