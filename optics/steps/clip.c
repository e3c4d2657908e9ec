/* Drops the pixels that lie far from the fit, such as dust. */
#include "optics/steps/step.h"

#include <stdlib.h>

/* A tall spike hides the lesser ones behind the RMS that it causes, so clipping is repeated. */
enum { MOST_CLIPS = 5 };

#define LARGEST_DUST_SHARE 0.001
#define LARGEST_DUST_PX 16

static bool given(const struct recipe *recipe)
{
    return recipe->clip_sigma > 0;
}

/* Cuts *out down to these pixels. The map of an earlier round is freed. NULL on failure. */
static const struct fit_result *keep(struct workspace *ws, const struct part *in, struct part *out,
                                     const struct bitmask *pixels, struct error *err)
{
    struct map kept;
    if (!map_masked(ws, &out->map, pixels, &kept, err))
        return NULL;
    if (out->map.serial != in->map.serial)
        map_free(ws, &out->map);
    return part_refit(ws, out, kept, fit_pupil(ws)->circle, err);
}

/* Dust is small. A larger patch is the part's own: a pit, or an edge that rolls off. */
static bool doubt_patch(const struct workspace *ws, struct mask **unclipped, size_t pixels,
                        struct report *report, struct error *err)
{
    struct island_count patches;
    if (!mask_combine(ws, unclipped, IN_FIRST_ONLY, fit_pupil(ws)->mask, err) ||
        !mask_choose_islands(ws, unclipped, ISLANDS_ALL, &patches, err))
        return false;
    if ((double)patches.largest > fmax(LARGEST_DUST_SHARE * (double)pixels, LARGEST_DUST_PX))
        warning_add(&report->warnings, WARN_PART_LEFT_OUT,
                    "clip_sigma leaves out a patch of %zu pixels, which is too large for dust",
                    patches.largest);
    return true;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct fit_result *fit = fit_part(ws, in, NULL, err);
    if (!fit)
        return false;
    struct mask *unclipped = mask_hold(fit_pupil(ws)->mask);
    size_t before = fit->pixels;
    for (int round = 0, done = false; fit && !done && round < MOST_CLIPS; round++) {
        double limit_nm = fmax(recipe->clip_sigma * fit->residual.rms_nm,
                               PRECISION_PROMISE * part_range_nm(out, fit));
        struct bitmask *inliers = part_inliers(ws, out, limit_nm, err);
        done = inliers && bitmask_count(inliers) == fit->pixels;
        fit = !inliers ? NULL : done ? fit : keep(ws, in, out, inliers, err);
        free(inliers);
    }
    bool ok = fit && doubt_patch(ws, &unclipped, fit->pixels, report, err);
    mask_release(unclipped);
    if (!ok)
        return error_left_too_few(err, step_clip.name, "raise it");
    report_count(report, step_clip.count, before - fit->pixels, 0);
    report_share(report, step_clip.name, (double)fit->pixels / (double)before);

    out->spec.target_rms_nm = recipe->fit.target_rms_nm;
    return out->spec.target_rms_nm == in->spec.target_rms_nm ||
           keep(ws, in, out, &fit_pupil(ws)->mask->bits, err);
}

const struct step step_clip = {
    "clip_sigma", STAGE_OUTLIERS, STEP_NEEDS_GRID | STEP_CONDITIONS, "clipped_pixels", given, NULL,
    run};
