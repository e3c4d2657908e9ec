#include "optics/absolute/reading.h"

#include <stdlib.h>
#include <string.h>

/* As shares of the smallest outline's radius. */
#define LEAST_OVERLAP 0.5
#define FULL_OVERLAP 0.98

/* Further into a hole, each ring keeps this much of the last one's departure from the fit. */
#define FADE 0.8f

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The largest radius about this centre that reaches no pixel outside the window. */
static double room_in(struct window window, const struct circle *circle)
{
    struct circle own = circle_within(*circle, window);
    return fmin(fmin(own.cx + 1, window.width - own.cx),
                fmin(own.cy + 1, window.height - own.cy) * own.aspect) -
           0.01;
}

bool common_circle(const struct outline *outlines, int count, struct circle *circle,
                   struct warnings *warnings, struct error *err)
{
    double columns[SET_MAX_MAPS], rows[SET_MAX_MAPS];
    for (int i = 0; i < count; i++) {
        columns[i] = outlines[i].circle.cx;
        rows[i] = outlines[i].circle.cy;
    }
    *circle = (struct circle){median(columns, count), median(rows, count), INFINITY,
                              outlines[0].circle.aspect};
    double smallest = INFINITY, furthest = 0;
    int stray = 0;
    for (int i = 0; i < count; i++) {
        const struct circle *own = &outlines[i].circle;
        double apart = hypot(own->cx - circle->cx, (own->cy - circle->cy) * circle->aspect);
        if (apart > furthest)
            furthest = apart, stray = i;
        smallest = fmin(smallest, own->radius);
        circle->radius = fmin(circle->radius, own->radius - apart);
    }
    if (circle->radius < LEAST_OVERLAP * smallest)
        return error_set(err, ERR_NO_OVERLAP,
                         "the maps do not overlap: the circle of measurement %d lies %.1f pixels "
                         "from the others' centre, and the smallest radius is %.1f; measure them all "
                         "in one place on the camera, and give offset_px for cropped arrays",
                         stray + 1, furthest, smallest);
    if (circle->radius < FULL_OVERLAP * smallest)
        warning_add(warnings, WARN_CENTRES_DIFFER,
                    "the circle of measurement %d lies %.1f pixels from the others' centre; unless "
                    "the flat was turned about (%.2f, %.2f), give the true axis as aperture",
                    stray + 1, furthest, circle->cx, circle->cy);
    for (int i = 0; i < count; i++)
        circle->radius = fmin(circle->radius, room_in(outlines[i].grid.window, circle));
    return true;
}

bool circle_check_within(const struct circle *circle, struct window window, struct error *err)
{
    return (circle->radius >= 1 && circle->radius <= room_in(window, circle)) ||
           error_set(err, ERR_NO_OVERLAP,
                     "the circle %.2f,%.2f,%.2f does not lie within the frame, which has columns %d "
                     "to %d and rows %d to %d of the camera; give an aperture that does",
                     circle->cx, circle->cy, circle->radius, window.left,
                     window.left + window.width - 1, window.top, window.top + window.height - 1);
}

void reading_spec(struct fit_spec *spec, int order, struct circle circle)
{
    struct pupil_spec *pupil = &spec->plan.pupil;
    pupil->aperture = (struct aperture){APERTURE_GIVEN, circle.cx, circle.cy, circle.radius};
    pupil->obscuration /= pupil->clear_aperture;
    pupil->clear_aperture = 1;
    pupil->pixel_aspect = circle.aspect;
    spec->plan.basis = BASIS_ANSI;
    spec->plan.terms = terms_to_order(order);
    spec->plan.remove = 1U << ABERRATION_PISTON;
    spec->normalization = NORMALIZATION_RMS;
}

static size_t count_pixels(const struct reading *reading)
{
    struct circle own = circle_within(reading->circle, reading->window);
    size_t count = 0;
    for (int row = 0; row < reading->window.height; row++) {
        struct span span = pupil_span(own, row, reading->window.width);
        count += max_int(span.last - span.first + 1, 0);
    }
    return count;
}

bool reading_holes(const struct reading *reading, const struct fit_result *fit, size_t *holes,
                   struct error *err)
{
    size_t pixels = count_pixels(reading);
    *holes = pixels - fit->pixels;
    return (double)*holes <= MOST_HOLES * (double)pixels ||
           error_set(err, ERR_TOO_MANY_HOLES,
                     "%.2f%% of the circle %.2f,%.2f,%.2f has no data, and up to %g%% can be filled; "
                     "measure it again, or give a smaller aperture if the rim is what is missing",
                     100.0 * (double)*holes / (double)pixels, reading->circle.cx, reading->circle.cy,
                     reading->circle.radius, 100 * MOST_HOLES);
}

struct hole {
    float *pixel, value;
};

/* `holes` may be NULL. Returns their number. */
static size_t list_holes(const struct reading *reading, struct hole *holes)
{
    const struct patch *patch = &reading->residual;
    struct circle own = circle_within(reading->circle, patch->window);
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

static bool take_residual(const struct reading *reading, struct fitter *fitter, struct window window,
                          struct error *err)
{
    struct frame map;
    if (!fitter_render(fitter, VIEW_RESIDUAL, reading->scratch, &map, err))
        return false;
    patch_copy(&reading->residual, &map, window);
    return true;
}

/* A fit is linear, so that of the filled residual is what the filling adds to the terms. */
static bool fit_filled(const struct reading *reading, struct fitter *fitter, double *terms,
                       struct error *err)
{
    const struct patch *patch = &reading->residual;
    struct fit_spec spec = {.plan.pupil.clear_aperture = 1, .precision = PRECISION_AUTO};
    reading_spec(&spec, reading->order, circle_within(reading->circle, patch->window));
    struct frame frame = patch_frame(patch);
    struct fit_result fit;
    struct warnings ignored = {0}; /* the first fit, on fewer pixels, has given them */
    if (!fitter_load(fitter, &frame, err) || !fitter_fit(fitter, &spec, &fit, &ignored, err))
        return false;
    for (int i = 0; i < fit.terms; i++)
        terms[i] += fit.coefficients_nm[i];
    return take_residual(reading, fitter, patch->window, err);
}

bool reading_take(const struct reading *reading, struct fitter *fitter, const struct fit_result *fit,
                  double *terms, struct error *err)
{
    memcpy(terms, fit->coefficients_nm, sizeof *terms * fit->terms);
    if (!reading->residual.pixels)
        return true;
    if (!take_residual(reading, fitter, reading->window, err))
        return false;
    size_t count = fit->pixels < count_pixels(reading) ? list_holes(reading, NULL) : 0;
    if (count == 0)
        return true;
    struct hole *holes = calloc(count, sizeof *holes);
    if (!holes)
        return error_no_memory(err);
    count = list_holes(reading, holes);
    fill(holes, count, reading->residual.window.width);
    bool ok = fit_filled(reading, fitter, terms, err);
    for (size_t i = 0; i < count; i++)
        *holes[i].pixel = NAN;
    free(holes);
    return ok;
}

void reading_diameter(const struct reading *reading, const double *terms, double *heights)
{
    const struct patch *patch = &reading->residual;
    struct circle own = circle_within(reading->circle, patch->window);
    int count = terms_to_order(reading->order), left = (int)floor(own.cx + PUPIL_SLACK_PX);
    double across = own.cx - left, x = 0;
    struct term list[ZERNIKE_MAX_TERMS];
    amounts values;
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
