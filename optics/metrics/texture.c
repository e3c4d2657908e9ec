#include "optics/metrics/texture.h"

#include "optics/map/morphology.h"
#include "optics/steps/pupil_cache.h"

#include <stdlib.h>

/* With fewer, a plane leaves next to nothing. */
enum { LEAST_WINDOW_PX = 3 };

/*
 * A Gaussian leaves a quadratic's slopes as they are, except where it overhangs the rim and would
 * flatten them. So it smooths only what the surface has beyond one.
 */
static bool smooth_for_slope(const struct analysis *analysis, const struct metric_spec *spec,
                             const struct patch *surface, struct patch *smooth, struct error *err)
{
    struct filter filter = {
        "slope_lowpass", FILTER_GAUSSIAN, spec->border, {spec->slope_lowpass_mm, 0}};
    struct bitmask *cached = NULL;
    struct patch rest = {0};
    struct part levelled;
    bool ok = part_removing(analysis->ws, analysis->part, QUADRATIC_TERMS, &levelled, err) &&
              (!(~levelled.spec.plan.remove & QUADRATIC_TERMS) ||
               part_removing(analysis->ws, analysis->part, PLANE_TERMS, &levelled, err)) &&
              part_draw(analysis->ws, &levelled, FIT_SURFACE, &rest, NULL, err) &&
              filter_apply(analysis, filter, &rest, &cached, smooth, &(struct extent){0}, err);
    if (ok) {
        analysis->ws->image->add(analysis->ws, &rest, -1, surface);
        analysis->ws->image->add(analysis->ws, smooth, -1, &rest);
    }
    image_free(analysis->ws, &rest);
    free(cached);
    return ok;
}

bool texture_derivative(const struct analysis *analysis, const struct metric_spec *spec,
                        const struct patch *surface, enum derivative derivative,
                        const struct patch *to, struct magnitudes *magnitudes, struct error *err)
{
    static const float sides[] = {
        [STENCIL_CENTRAL] = 0, [STENCIL_SOBEL] = 1.0F / 4, [STENCIL_SCHARR] = 3.0F / 16};
    struct stencil stencil = {derivative, .side = sides[max_int(spec->stencil, STENCIL_CENTRAL)]};
    grid_pitch_mm(analysis->grid, stencil.pitch);
    struct patch smooth = {0};
    bool ok =
        (spec->slope_lowpass_mm == 0 || smooth_for_slope(analysis, spec, surface, &smooth, err)) &&
        analysis->ws->image->differentiate(analysis->ws, smooth.pixels ? &smooth : surface, stencil,
                                           to, magnitudes, err);
    image_free(analysis->ws, &smooth);
    return ok && (magnitudes->count > 0 ||
                  error_set(err, ERR_TOO_FEW_PIXELS,
                            "there is no slope, since no pixel has data in all its neighbours; "
                            "fill the holes with fill_px"));
}

bool texture_slope_reach(const struct analysis *analysis, double count, double *reach,
                         struct error *err)
{
    double pixels = (double)analysis->fit->pixels;
    if ((*reach = count / pixels) >= WHOLE_REACH)
        return true;
    const struct workspace *ws = analysis->ws;
    struct mask *centres = mask_hold(fit_pupil(ws)->mask);
    double beside = 0;
    bool ok = mask_keep_centres(ws, &centres, (struct extent){3, 3}, err) &&
              mask_measure(ws, centres, err) &&
              window_coverage(analysis, centres, (struct extent){7, 7}, &beside, err);
    /* There are fewer slopes than that only where filter_border=trim took the rim off. */
    double untrimmed = fmin(count / fmax((double)centres->pixels, 1), 1);
    *reach = fmax(*reach, untrimmed * beside);
    mask_release(centres);
    return ok;
}

static bool refuse_window(const struct analysis *analysis, struct mask *outline, double window_mm,
                          bool given, struct error *err)
{
    const struct grid *grid = analysis->grid;
    const struct bitmask *solid = mask_fetch(analysis->ws, outline, err);
    if (!solid)
        return false;
    int side = bitmask_largest_square(solid, grid->aspect, solid->width);
    double least_mm = LEAST_WINDOW_PX * fmax(grid->aspect, 1) * grid->pixel_mm,
           most_mm = side * grid->pixel_mm;
    if (side < 0)
        return error_no_memory(err);
    if (most_mm < least_mm || within_range(window_mm, least_mm, most_mm))
        return error_set(err, ERR_TOO_FEW_PIXELS,
                         "no window for subaperture has data in most of its pixels");
    return error_set(err, given ? ERR_BAD_OPTION : ERR_TOO_FEW_PIXELS,
                     "a window of %g mm %s; here window_mm can be from %.4g to %.4g", window_mm,
                     window_mm < least_mm ? "has too few pixels for a plane"
                                          : "does not fit within the part",
                     least_mm, most_mm);
}

/* Sets the coverage and the reach in *worst. */
static bool search(const struct analysis *analysis, const struct pupil_cache *cached,
                   const struct patch *surface, const struct patch *to, struct worst_window *found,
                   struct subaperture *worst, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct extent window = cached->window, wider = {window.width + 2 * ((window.width + 3) / 4),
                                                    window.height + 2 * ((window.height + 3) / 4)};
    struct mask *kept = NULL; /* only holes can leave a window short of data */
    bool keeps_all = true;
    worst->coverage = cached->coverage;
    bool ok =
        (cached->hole_pixels == 0 || (kept = mask_new(ws, extent_of(surface), err))) &&
        ws->image->search_windows(ws, surface, window, cached->centres, kept, to, found, err) &&
        (!kept || mask_compare(ws, kept, cached->centres, &keeps_all, err)) &&
        (keeps_all || window_coverage(analysis, kept, window, &worst->coverage, err));
    worst->reach = worst->coverage;
    ok =
        ok && (worst->reach >= WHOLE_REACH ||
               window_coverage(analysis, kept ? kept : cached->centres, wider, &worst->reach, err));
    mask_release(kept);
    return ok;
}

bool texture_windows(const struct analysis *analysis, double window_mm, const struct patch *surface,
                     const struct patch *to, struct subaperture *worst, struct error *err)
{
    double pitch[2], shorter, longer;
    grid_pitch_mm(analysis->grid, pitch);
    analysis_sides(analysis, &shorter, &longer);
    double side_mm = window_mm > 0 ? window_mm : shorter * pitch[0] / 4;
    struct extent window = {(int)fmin(round(side_mm / pitch[0]), FRAME_MAX_SIDE + 1),
                            (int)fmin(round(side_mm / pitch[1]), FRAME_MAX_SIDE + 1)};
    bool sensible = min_int(window.width, window.height) >= LEAST_WINDOW_PX &&
                    window.width <= surface->window.width &&
                    window.height <= surface->window.height;
    struct pupil_cache *cached =
        pupil_cache_get(analysis, sensible ? window : (struct extent){0}, err);
    struct worst_window found = {.rms = -1};
    bool ok =
        cached && (!sensible || search(analysis, cached, surface, to, &found, worst, err)) &&
        (found.rms >= 0 || refuse_window(analysis, cached->solid, side_mm, window_mm > 0, err));
    cache_release(cached);
    worst->rms_nm = found.rms;
    worst->cx = found.at.column + (window.width % 2 ? 0 : 0.5);
    worst->cy = found.at.row + (window.height % 2 ? 0 : 0.5);
    worst->width_px = window.width;
    worst->height_px = window.height;
    return ok;
}
