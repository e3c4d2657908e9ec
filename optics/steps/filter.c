/* A low-pass, a high-pass, or both. */
#include "optics/steps/lowpass.h"
#include "optics/steps/step.h"

#include <stdlib.h>

static bool given(const struct recipe *recipe)
{
    return cutoff_given(recipe->lowpass) || cutoff_given(recipe->highpass);
}

static bool check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    struct cutoff low = recipe->lowpass, high = recipe->highpass;
    if ((low.mm > 0 || high.mm > 0) &&
        !require_pixel_mm(pixel_mm, low.mm > 0 ? "lowpass_mm" : "highpass_mm", err))
        return false;
    double low_px = fmax(low.px, low.mm / pixel_mm), high_px = fmax(high.px, high.mm / pixel_mm);
    return high_px == 0 || low_px < high_px ||
           error_set(
               err, ERR_BAD_OPTION,
               "the band is empty: cut-offs are periods, so the low-pass (%.4g pixels) must be "
               "shorter than the high-pass (%.4g)",
               low_px, high_px);
}

/* Leaves in *surface what passes. */
static bool pass_band(const struct analysis *analysis, const struct recipe *recipe,
                      struct patch *surface, struct report *report, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct bitmask *mask = NULL;
    bool ok = true;
    for (int high = 0; ok && high < 2; high++) {
        struct filter filter = {high ? "highpass" : "lowpass", recipe->filter, recipe->border,
                                high ? recipe->highpass : recipe->lowpass};
        struct patch smooth;
        struct extent window;
        if (!cutoff_given(filter.cutoff) ||
            !(ok = filter_apply(analysis, filter, surface, &mask, &smooth, &window, err)))
            continue;
        if (filter.kind != FILTER_GAUSSIAN)
            report_count(report, high ? "highpass_window_px" : "lowpass_window_px", window.width,
                         window.height);
        if (high)
            ws->image->add(ws, surface, -1, &smooth);
        image_free(ws, high ? &smooth : surface);
        *surface = high ? *surface : smooth;
    }
    free(mask);
    return ok;
}

/*
 * A window that overhangs the part sees only one side of a slope. So the filter works on the
 * surface, less its plane at least, and a low-pass puts back what was taken off.
 */
static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct part levelled = *in;
    struct analysis analysis;
    struct patch surface, removed;
    if (((~in->spec.plan.remove & PLANE_TERMS) &&
         !part_removing(ws, in, PLANE_TERMS, &levelled, err)) ||
        !analysis_open(&analysis, ws, &levelled, &report->warnings, err) ||
        !part_draw(ws, &levelled, FIT_SURFACE, &surface, NULL, err) ||
        !pass_band(&analysis, recipe, &surface, report, err))
        return false;
    struct map filtered = map_with_image(in->map, &surface);
    filtered.frame = patch_frame(&surface);
    if (!cutoff_given(recipe->highpass)) {
        if (!part_draw(ws, &levelled, FIT_REMOVED, &removed, &filtered.frame.offset_nm, err))
            return false;
        ws->image->add(ws, &surface, 1, &removed);
        image_free(ws, &removed);
    }
    double before = analysis.fit->coverage;
    const struct fit_result *fit = part_refit(ws, out, filtered, analysis.fit->circle, err);
    if (!fit)
        return error_left_too_few(err, "the filter", "shorten its cut-off");
    report_share(report, "filter_border=trim", fit->coverage / before);
    return true;
}

const struct step step_filter = {
    "a filter", STAGE_HEIGHTS, STEP_NEEDS_GRID | STEP_CONDITIONS | STEP_ALTERS, NULL, given, check,
    run};
