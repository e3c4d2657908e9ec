/* Makes the heights outside a range no data. */
#include "optics/steps/step.h"

#include <stdlib.h>

static bool given(const struct recipe *recipe)
{
    return recipe->threshold_nm.count > 0;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const double *range = recipe->threshold_nm.values;
    struct bitmask *valid = map_within(ws, &in->map, -INFINITY, INFINITY, err),
                   *kept = valid ? map_within(ws, &in->map, range[0], range[1], err) : NULL;
    bool ok = kept && map_masked(ws, &in->map, kept, &out->map, err);
    size_t before = ok ? bitmask_count(valid) : 0, after = ok ? bitmask_count(kept) : 0;
    free(valid);
    free(kept);
    if (before == 0) /* the fit refuses an empty frame */
        return ok;
    out->valid_pixels = in->valid_pixels ? in->valid_pixels : before;
    report_count(report, step_threshold.count, before - after, 0);
    report_share(report, step_threshold.name, (double)after / (double)before);
    return after > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "threshold_nm=%g,%g leaves none of the %zu valid pixels; it applies to the "
                     "heights as they came, with their piston and tilt",
                     range[0], range[1], before);
}

const struct step step_threshold = {"threshold_nm",
                                    STAGE_APERTURE,
                                    STEP_NEEDS_GRID | STEP_CONDITIONS,
                                    "thresholded_pixels",
                                    given,
                                    NULL,
                                    run};
