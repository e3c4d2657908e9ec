#include "optics/steps/conditioning.h"

#include "optics/map/islands.h"

#include <stdlib.h>
#include <string.h>

/* A tall spike hides the lesser ones behind the RMS that it causes, so clipping is repeated. */
enum { MOST_CLIPS = 5 };

#define LARGEST_DUST_SHARE 0.001
#define LARGEST_DUST_PX 16

bool conditioning_filters(const struct conditioning *steps)
{
    return cutoff_given(steps->lowpass) || cutoff_given(steps->highpass);
}

static bool rescales(const struct conditioning *steps)
{
    return steps->bin > 1 || (steps->resize > 0 && steps->resize != 1);
}

bool conditioning_alters(const struct conditioning *steps)
{
    return reshaping_given(&steps->reshaping) || conditioning_filters(steps) || rescales(steps);
}

bool conditioning_given(const struct conditioning *steps)
{
    return conditioning_alters(steps) || steps->threshold_nm.count > 0 || steps->clip_sigma > 0 ||
           steps->fill_px > 0;
}

bool conditioning_check(const struct conditioning *steps, double pixel_mm, struct error *err)
{
    const char *in_mm = steps->lowpass.mm > 0           ? "lowpass_mm"
                        : steps->highpass.mm > 0        ? "highpass_mm"
                        : steps->rectangle_mm.count > 0 ? "clear_rectangle_mm"
                        : steps->diameter_mm > 0        ? "clear_aperture_mm"
                                                        : NULL;
    if (in_mm && !require_pixel_mm(pixel_mm, in_mm, err))
        return false;
    double low_px = fmax(steps->lowpass.px, steps->lowpass.mm / pixel_mm),
           high_px = fmax(steps->highpass.px, steps->highpass.mm / pixel_mm);
    return high_px == 0 || low_px < high_px ||
           error_set(
               err, ERR_BAD_OPTION,
               "the band is empty: cut-offs are periods, so the low-pass (%.4g pixels) must be "
               "shorter than the high-pass (%.4g)",
               low_px, high_px);
}

static bool fit(struct inspector *inspector, const struct frame *frame, struct error *err)
{
    inspector->fit_warnings = (struct warnings){0};
    return fitter_load(inspector->fitter, frame, err) &&
           fitter_fit(inspector->fitter, &inspector->spec, inspector->fit, &inspector->fit_warnings,
                      err);
}

/* The inspector's image, whose values are to be read as this frame's are. */
static bool fit_image(struct inspector *inspector, struct frame like, struct error *err)
{
    struct frame frame = patch_frame(&inspector->image);
    frame.offset_nm = like.offset_nm;
    frame.scale_nm = like.scale_nm;
    return fit(inspector, &frame, err);
}

/* The same within a circle that no longer moves, for an image that holds only the chosen pixels. */
static bool refit(struct inspector *inspector, struct circle circle, struct frame like,
                  struct error *err)
{
    struct pupil_spec *pupil = &inspector->spec.plan.pupil;
    size_t valid_pixels = inspector->fit->valid_pixels;
    *pupil = pupil_spec_of_ring(circle, inspector->inner_share);
    bool ok = fit_image(inspector, like, err);
    inspector->fit->valid_pixels = valid_pixels;
    return ok;
}

/* Makes the inspector's image the loaded frame's pixels under a mask. */
static bool take_pixels(struct inspector *inspector, const struct bitmask *mask, struct error *err)
{
    const struct workshop *shop = &inspector->shop;
    struct frame frame = fitter_held(inspector->fitter);
    return (inspector->image.pixels || inspector_borrow(inspector, &inspector->image, err)) &&
           shop->ops->copy(shop, &frame, mask, &inspector->image, err);
}

/* The loaded frame's pixels that have data within these heights. */
static bool find_within(const struct inspector *inspector, double low_nm, double high_nm,
                        struct bitmask *mask, struct error *err)
{
    struct frame frame = fitter_held(inspector->fitter);
    return inspector->shop.ops->threshold_mask(&inspector->shop, &frame, low_nm, high_nm, mask,
                                               err);
}

static bool apply_threshold(struct inspector *inspector, const struct numbers *range,
                            struct bitmask *valid, struct error *err)
{
    size_t before = bitmask_count(valid);
    if (range->count == 0 || before == 0)
        return true;
    if (!find_within(inspector, range->values[0], range->values[1], valid, err))
        return false;
    inspector->state->thresholded = before - bitmask_count(valid);
    inspector_check_share(inspector, "threshold_nm", (double)bitmask_count(valid) / (double)before);
    return inspector->state->thresholded < before ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "threshold_nm=%g,%g leaves none of the %zu valid pixels; it applies to the "
                     "heights as they came, with their piston and tilt",
                     range->values[0], range->values[1], before);
}

/* Whether the aperture or a doubt rests on the part as it was before it was trimmed and turned. */
static bool needs_part(const struct pupil_spec *spec, const struct selection *selection)
{
    return spec->doubts_outline &&
           (spec->aperture.kind != APERTURE_AUTO || pupil_spec_has_clear_circle(spec) ||
            spec->rectangle.kind != RECTANGLE_NONE || selection->uncovered ||
            selection->islands.pieces > 1 ||
            selection->islands.in_specks > selection->islands.dropped);
}

/* Pixels are chosen on the camera's grid, where a mask is drawn, and the circle on the new one. */
static bool reshape(struct inspector *inspector, const struct reshaping *reshaping,
                    const struct frame *frame, const struct bitmask *valid,
                    struct selection *selection, struct error *err)
{
    struct pupil_spec *pupil = &inspector->spec.plan.pupil;
    const struct conditioned *state = inspector->state;
    struct bitmask *chosen;
    struct projection back;
    struct losses losses = {.margin = pupil->losses.margin, .trim = pupil->losses.trim};
    bool ok = selection_make(valid, pupil, &chosen, selection, &inspector->warnings, err) &&
              take_pixels(inspector, chosen, err) && regrid_reshape(inspector, reshaping, err);
    if (ok && needs_part(pupil, selection) && projection_invert(&state->from_input, &back)) {
        losses.selection = selection;
        ok = ((selection->untrimmed || (selection->untrimmed = bitmask_copy(chosen))) &&
              selection_project(selection, &back, state->extent, &losses.hash)) ||
             error_no_memory(err);
    }
    free(chosen);
    if (pupil->aperture.kind == APERTURE_INSCRIBED) { /* a turned frame lies on a larger grid */
        struct circle circle = circle_inscribed(frame->width, frame->height, pupil->pixel_aspect);
        struct place centre = projection_apply(&state->from_input, circle.cx, circle.cy);
        pupil->aperture =
            (struct aperture){APERTURE_GIVEN, centre.column, centre.row, circle.radius};
    }
    *pupil = (struct pupil_spec){.rectangle = pupil->rectangle,
                                 .aperture = pupil->aperture,
                                 .clear_aperture = pupil->clear_aperture,
                                 .clear_radius = pupil->clear_radius,
                                 .obscuration = pupil->obscuration,
                                 .pixel_aspect = state->aspect,
                                 .doubts_outline = losses.selection != NULL,
                                 .shares_after_trim = pupil->shares_after_trim,
                                 .losses = losses.selection ? losses : (struct losses){0}};
    inspector->spec.probed = NULL;
    return ok;
}

static void size_rectangle(struct inspector *inspector, const struct numbers *sides_mm)
{
    double pitch[2];
    inspector_pitch_mm(inspector, pitch);
    if (sides_mm->count > 0)
        inspector->spec.plan.pupil.rectangle =
            (struct rectangle){RECTANGLE_CENTRED, 0, 0, sides_mm->values[0] / pitch[0],
                               sides_mm->values[1] / pitch[1]};
}

/* Steps that leave too little are to blame, and not the frame. */
static bool blame(const char *step, const char *cure, struct error *err)
{
    return (err->code == ERR_NO_VALID_PIXELS || err->code == ERR_TOO_FEW_PIXELS) &&
           error_set(err, err->code, "%s left too few pixels (%s): %s", step, cure, err->message);
}

static bool fit_first(struct inspector *inspector, const struct conditioning *steps,
                      const struct frame *frame, struct error *err)
{
    bool reshapes = reshaping_given(&steps->reshaping);
    size_rectangle(inspector, &steps->rectangle_mm);
    if (steps->diameter_mm > 0)
        inspector->spec.plan.pupil.clear_radius =
            fmin(steps->diameter_mm / 2 / inspector->state->pixel_mm, APERTURE_MAX_PX);
    if (!reshapes && steps->threshold_nm.count == 0)
        return fit(inspector, frame, err);
    struct bitmask *valid = bitmask_new(frame->width, frame->height);
    if (!valid)
        return error_no_memory(err);
    bool ok = fitter_load(inspector->fitter, frame, err) &&
              find_within(inspector, -INFINITY, INFINITY, valid, err);
    size_t valid_pixels = bitmask_count(valid);
    ok = ok && apply_threshold(inspector, &steps->threshold_nm, valid, err) &&
         (reshapes ? reshape(inspector, &steps->reshaping, frame, valid, &inspector->selection, err)
                   : take_pixels(inspector, valid, err));
    free(valid);
    size_rectangle(inspector, &steps->rectangle_mm); /* the aspect may have changed */
    ok = ok && fit_image(inspector, *frame, err);
    inspector->fit->valid_pixels = valid_pixels;
    return ok;
}

/* Only the first fit chooses the outline, so only it can say anything of that. */
static void keep_outline(struct inspector *inspector)
{
    const struct pupil *pupil = fitter_pupil_found(inspector->fitter);
    inspector->inner_share = pupil->inner_share;
    inspector->state->whole = pupil->whole;
    inspector->state->trimmed_within = pupil->trimmed_within;
    inspector->spec.probed = NULL;
    for (int code = WARN_SPECKS_DROPPED; code <= WARN_PART_LEFT_OUT; code++)
        if (warning_raised(&inspector->fit_warnings, code))
            warning_add(&inspector->warnings, code, "%s", inspector->fit_warnings.message[code]);
}

/* Leaves in `kept` the pixels whose residual is within the limit. */
static bool find_spikes(struct inspector *inspector, double sigmas, struct bitmask *kept,
                        struct error *err)
{
    const struct fit_result *fit = inspector->fit;
    double range_nm =
               (fit->highest - fit->lowest) * fabs(fitter_frame(inspector->fitter)->scale_nm),
           limit_nm = fmax(sigmas * fit->residual.rms_nm, PRECISION_PROMISE * range_nm);
    struct patch residual;
    if (!inspector_draw(inspector, FIT_RESIDUAL, &residual, NULL, err))
        return false;
    struct frame frame = patch_frame(&residual);
    bool ok = inspector->shop.ops->threshold_mask(&inspector->shop, &frame, -limit_nm, limit_nm,
                                                  kept, err);
    image_give_back(&inspector->shop, &residual);
    return ok;
}

/* Dust is small. A larger patch is the part's own: a pit, or an edge that rolls off. Spoils
 * `before`. */
static bool doubt_clipped_patch(struct inspector *inspector, struct bitmask *before)
{
    struct island_count patches;
    bitmask_subtract(before, fitter_pupil(inspector->fitter));
    if (!islands_choose(&before, ISLANDS_ALL, &patches))
        return false;
    if ((double)patches.largest >
        fmax(LARGEST_DUST_SHARE * (double)inspector->fit->pixels, LARGEST_DUST_PX))
        warning_add(&inspector->warnings, WARN_PART_LEFT_OUT,
                    "clip_sigma leaves out a patch of %zu pixels, which is too large for dust",
                    patches.largest);
    return true;
}

static bool clip(struct inspector *inspector, double sigmas, struct error *err)
{
    const struct frame *frame = fitter_frame(inspector->fitter);
    struct bitmask *kept = bitmask_new(frame->width, frame->height),
                   *unclipped = bitmask_copy(fitter_pupil(inspector->fitter));
    bool ok = (kept && unclipped) || error_no_memory(err);
    for (int round = 0; ok && round < MOST_CLIPS; round++) {
        size_t before = inspector->fit->pixels;
        if (!(ok = find_spikes(inspector, sigmas, kept, err)) || bitmask_count(kept) == before)
            break;
        inspector->state->clipped += before - bitmask_count(kept);
        ok = take_pixels(inspector, kept, err) &&
             refit(inspector, inspector->fit->circle, *frame, err);
    }
    ok = ok && (doubt_clipped_patch(inspector, unclipped) || error_no_memory(err));
    free(kept);
    free(unclipped);
    size_t left = inspector->fit->pixels;
    inspector_check_share(inspector, "clip_sigma",
                          (double)left / (double)(left + inspector->state->clipped));
    return ok || blame("clip_sigma", "raise it", err);
}

/* What a loose target leaves is figure, and must not be clipped. */
static bool defers_target(const struct conditioning *steps, const struct fit_spec *spec)
{
    return steps->clip_sigma > 0 && spec->target_rms_nm > 0;
}

bool conditioning_start(struct inspector *inspector, const struct conditioning *steps,
                        const struct frame *frame, const struct fit_spec *spec, double pixel_mm,
                        struct error *err)
{
    image_give_back(&inspector->shop, &inspector->image);
    inspector->image.pixels = NULL;
    selection_clear(&inspector->selection);
    inspector->spec = *spec;
    inspector->warnings = (struct warnings){0};
    *inspector->state =
        (struct conditioned){{frame->width, frame->height},
                             pixel_mm,
                             spec->plan.pupil.pixel_aspect,
                             .from_input = projection_scaling(1, 1, (struct place){0})};
    if (defers_target(steps, spec))
        inspector->spec.target_rms_nm = TARGET_PLATEAU;
    if (!fit_first(inspector, steps, frame, err))
        return false;
    keep_outline(inspector);
    return true;
}

bool conditioning_clip(struct inspector *inspector, const struct conditioning *steps,
                       const struct fit_spec *spec, struct error *err)
{
    if (steps->clip_sigma > 0 && !clip(inspector, steps->clip_sigma, err))
        return false;
    inspector->spec.target_rms_nm = spec->target_rms_nm;
    return !defers_target(steps, spec) ||
           (take_pixels(inspector, fitter_pupil(inspector->fitter), err) &&
            refit(inspector, inspector->fit->circle, *fitter_frame(inspector->fitter), err));
}

static bool fill(struct inspector *inspector, int most_pixels, struct error *err)
{
    const struct frame *frame = fitter_frame(inspector->fitter);
    const struct bitmask *pupil = fitter_pupil(inspector->fitter);
    size_t before = inspector->fit->pixels;
    struct bitmask *holes = islands_small_holes(pupil, most_pixels);
    bool ok = (holes || error_no_memory(err)) &&
              (bitmask_count(holes) == 0 ||
               (take_pixels(inspector, pupil, err) &&
                inspector->shop.ops->fill(&inspector->shop, &inspector->image, holes, err) &&
                refit(inspector, inspector->fit->circle, *frame, err)));
    free(holes);
    inspector->state->filled = inspector->fit->pixels - before;
    return ok;
}

/* Leaves in *surface what passes. */
static bool pass_band(struct inspector *inspector, const struct conditioning *steps,
                      struct patch *surface, struct error *err)
{
    const struct workshop *shop = &inspector->shop;
    struct bitmask *mask = NULL;
    bool ok = true;
    for (int high = 0; ok && high < 2; high++) {
        struct filter filter = {high ? "highpass" : "lowpass", steps->filter, steps->border,
                                high ? steps->highpass : steps->lowpass};
        struct patch smooth;
        struct extent window;
        if (!cutoff_given(filter.cutoff) ||
            !(ok = filter_apply(inspector, filter, surface, &mask, &smooth, &window, err)))
            continue;
        if (filter.kind != FILTER_GAUSSIAN)
            inspector->state->windows[high] = window;
        if (high)
            shop->ops->add(shop, surface, -1, &smooth);
        image_give_back(shop, high ? &smooth : surface);
        *surface = high ? *surface : smooth;
    }
    free(mask);
    return ok;
}

/*
 * A window that overhangs the part sees only one side of a slope. So the filter works on the
 * surface, less its plane at least, and a low-pass puts back what was taken off.
 */
static bool apply_filters(struct inspector *inspector, const struct conditioning *steps,
                          struct error *err)
{
    struct patch surface, removed;
    struct frame like = {.scale_nm = 1};
    if (((~inspector->spec.plan.remove & PLANE_TERMS) &&
         !inspector_remove_also(inspector, PLANE_TERMS, &(bool){0}, err)) ||
        !inspector_draw(inspector, FIT_SURFACE, &surface, NULL, err) ||
        !pass_band(inspector, steps, &surface, err))
        return false;
    if (!cutoff_given(steps->highpass)) {
        if (!inspector_draw(inspector, FIT_REMOVED, &removed, &like.offset_nm, err))
            return false;
        inspector->shop.ops->add(&inspector->shop, &surface, 1, &removed);
        image_give_back(&inspector->shop, &removed);
    }
    image_give_back(&inspector->shop, &inspector->image);
    inspector->image = surface;
    return refit(inspector, inspector->fit->circle, like, err) ||
           blame("the filter", "shorten its cut-off", err);
}

static bool rescale(struct inspector *inspector, const struct conditioning *steps,
                    struct error *err)
{
    const struct frame *frame = fitter_frame(inspector->fitter);
    struct circle circle = inspector->fit->circle;
    if (!take_pixels(inspector, fitter_pupil(inspector->fitter), err) ||
        (steps->bin > 1 && !regrid_bin(inspector, steps->bin, &circle, err)) ||
        (steps->resize > 0 && !regrid_resize(inspector, steps->resize, &circle, err)))
        return false;
    return refit(inspector, circle, *frame, err) ||
           blame(steps->bin > 1 ? "bin" : "resize", "a hole spoils its neighbours; use fill_px",
                 err);
}

bool conditioning_finish(struct inspector *inspector, const struct conditioning *steps,
                         struct error *err)
{
    if (steps->fill_px > 0 && !fill(inspector, steps->fill_px, err))
        return false;
    const double *coverage = &inspector->fit->coverage, whole = *coverage;
    if (conditioning_filters(steps) && !apply_filters(inspector, steps, err))
        return false;
    const double filtered = *coverage;
    if (rescales(steps) && !rescale(inspector, steps, err))
        return false;
    inspector_check_share(inspector, "filter_border=trim", filtered / whole);
    inspector_check_share(inspector, steps->bin > 1 ? "bin" : "resize", *coverage / filtered);
    warnings_merge(&inspector->warnings, &inspector->fit_warnings);
    return true;
}
