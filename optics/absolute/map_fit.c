#include "optics/absolute/map_fit.h"

#include <stdlib.h>
#include <string.h>

/* Further into a hole, each ring keeps this much of the last one's departure from the fit. */
#define FADE 0.8f

void map_fit_spec(struct fit_spec *spec, int order, struct circle circle)
{
    struct pupil_spec *pupil = &spec->plan.pupil;
    pupil->aperture = (struct aperture){APERTURE_GIVEN, circle.cx, circle.cy, circle.radius};
    pupil->obscuration /= pupil->clear_aperture;
    pupil->clear_aperture = 1;
    pupil->doubts_outline = false;
    pupil->pixel_aspect = circle.aspect;
    fit_spec_plain(spec, terms_to_order(order));
    spec->plan.remove = 1U << ABERRATION_PISTON;
    spec->normalization = NORMALIZATION_RMS;
}

bool map_fit_holes(const struct map_fit *job, const struct fit_result *fit, size_t *holes,
                   struct error *err)
{
    size_t pixels = circle_pixels(job->circle, job->window);
    *holes = pixels - fit->pixels;
    return (double)*holes <= MOST_HOLES * (double)pixels ||
           error_set(
               err, ERR_TOO_MANY_HOLES,
               "%.2f%% of the circle %.2f,%.2f,%.2f has no data, and up to %g%% can be filled; "
               "measure it again, or give a smaller aperture if the rim is what is missing",
               100.0 * (double)*holes / (double)pixels, job->circle.cx, job->circle.cy,
               job->circle.radius, 100 * MOST_HOLES);
}

struct hole {
    float *pixel, value;
};

/* `holes` may be NULL. Returns their number. */
static size_t list_holes(const struct map_fit *job, struct hole *holes)
{
    const struct patch *patch = &job->residual;
    struct circle own = circle_within(job->circle, patch->window);
    size_t count = 0;
    for (int row = 0; row < patch->window.height; row++) {
        struct span span = pupil_span(own, row, patch->window.width);
        float *pixels = patch_row(patch, row);
        for (int column = span.first; column <= span.last; column++)
            if (isnan(pixels[column]) && holes)
                holes[count++] = (struct hole){pixels + column, NAN};
            else
                count += isnan(pixels[column]) != 0;
    }
    return count;
}

/* NaN when none has data. The margin keeps them all inside the patch. */
static float mean_of_neighbours(const float *pixel, int width)
{
    float sum = 0, count = 0;
    for (int i = 0; i < 9; i++) {
        float value = pixel[(i / 3 - 1) * width + i % 3 - 1];
        sum += isnan(value) ? 0 : value;
        count += isnan(value) ? 0.0f : 1.0f;
    }
    return sum / count;
}

/* Ring by ring, from each hole's edge inward. Leaves the same holes in the list, reordered. */
static void fill(struct hole *holes, size_t count, int width)
{
    size_t done = 0;
    for (size_t before = count; done < count && done != before;) {
        before = done;
        for (size_t i = done; i < count; i++) {
            struct hole hole = {holes[i].pixel, mean_of_neighbours(holes[i].pixel, width)};
            if (isnan(hole.value))
                continue;
            holes[i] = holes[done];
            holes[done++] = hole;
        }
        for (size_t i = before; i < done; i++)
            *holes[i].pixel = before ? FADE * holes[i].value : holes[i].value;
    }
}

static bool take_residual(const struct map_fit *job, struct workspace *ws, struct window window,
                          struct error *err)
{
    struct frame map;
    if (!fit_render(ws, FIT_RESIDUAL, job->scratch, &map, err))
        return false;
    patch_copy(&job->residual, &map, window);
    return true;
}

/* A fit is linear, so that of the filled residual is what the filling adds to the terms. */
static bool fit_filled(const struct map_fit *job, struct workspace *ws, double *terms,
                       struct error *err)
{
    const struct patch *patch = &job->residual;
    struct fit_spec spec = {.plan.pupil.clear_aperture = 1, .precision = PRECISION_AUTO};
    map_fit_spec(&spec, job->order, circle_within(job->circle, patch->window));
    struct frame frame = patch_frame(patch);
    struct fit_result fit;
    struct warnings ignored = {0}; /* the first fit, on fewer pixels, has given them */
    if (!fit_load(ws, &frame, err) || !fit_loaded(ws, &spec, &fit, &ignored, err))
        return false;
    for (int i = 0; i < fit.terms; i++)
        terms[i] += fit.coefficients_nm[i];
    return take_residual(job, ws, patch->window, err);
}

bool map_fit_take(const struct map_fit *job, struct workspace *ws, const struct fit_result *fit,
                  double *terms, struct error *err)
{
    memcpy(terms, fit->coefficients_nm, sizeof *terms * fit->terms);
    if (!job->residual.pixels)
        return true;
    if (!take_residual(job, ws, job->window, err))
        return false;
    size_t count =
        fit->pixels < circle_pixels(job->circle, job->window) ? list_holes(job, NULL) : 0;
    if (count == 0)
        return true;
    struct hole *holes = calloc(count, sizeof *holes);
    if (!holes)
        return error_no_memory(err);
    count = list_holes(job, holes);
    fill(holes, count, job->residual.window.width);
    bool ok = fit_filled(job, ws, terms, err);
    for (size_t i = 0; i < count; i++)
        *holes[i].pixel = NAN;
    free(holes);
    return ok;
}

bool map_fit_load_cgls(const struct map_fit *job, struct workspace *ws, struct backend_cgls *cgls,
                       int map, struct error *err)
{
    const struct patch *residual = &job->residual;
    struct frame frame = patch_frame(residual);
    struct window window = residual->pixels ? residual->window : job->window;
    window.left -= residual->window.left;
    window.top -= residual->window.top;
    return (residual->pixels || fit_render(ws, FIT_RESIDUAL, job->scratch, &frame, err)) &&
           ws->backend->cgls.load(cgls, map, &frame, window, err);
}

void map_fit_diameter(const struct map_fit *job, const double *terms, double *heights)
{
    const struct patch *patch = &job->residual;
    struct circle own = circle_within(job->circle, patch->window);
    int count = terms_to_order(job->order), left = (int)floor(own.cx + PUPIL_SLACK_PX);
    double across = own.cx - left, x = 0;
    struct term list[ZERNIKE_MAX_TERMS];
    coeffs values;
    for (int i = 0; i < count; i++)
        list[i] = bases[BASIS_ANSI].term(i);
    for (int row = 0; row < patch->window.height; row++) {
        const float *pixel = patch_row(patch, row) + left;
        double y = (own.cy - row) * own.aspect / own.radius;
        heights[row] = across < PUPIL_SLACK_PX ? *pixel : *pixel + across * (pixel[1] - *pixel);
        zernike_evaluate(list, count, &x, &y, 1, values);
        for (int i = FIRST_FIGURE_TERM; i < count; i++)
            heights[row] += terms[i] * values[i];
    }
}
