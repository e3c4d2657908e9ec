/* Each field is cut out and measured as a part of its own, so its metrics have the same
 * definitions. Fields are centred on pixels, and so all those without a dropout share one plan. */
#include "optics/metrics/test_fields.h"

#include "optics/base/cancel.h"
#include "optics/metrics/texture.h"
#include "optics/steps/pupil_cache.h"

#include <stdlib.h>

/* However small the fields are, they hold some 64 times the part's pixels; but each costs a fit. */
enum { STEPS_PER_DIAMETER = 8, MOST_FIELDS = 25000 };

/* A field this near the aperture's diameter is the aperture. */
#define SAME_DIAMETER_PX 2

/* A field may hold holes of up to this share of its area each. */
#define LARGEST_HOLE 0.25

/* The frame that just holds a field has it in the middle. */
static struct extent extent_around(struct circle circle)
{
    return (struct extent){2 * (int)circle.cx + 1, 2 * (int)circle.cy + 1};
}

/* Clears the pixels of a row that are within `reach` columns of one that `solid` lacks in another.
 */
static void keep_clear_of_gaps(struct bitmask *centres, int row, const struct bitmask *solid,
                               int other_row, int reach)
{
    int column = 0;
    for (struct span run = bitmask_next_run(solid, other_row, 0); span_length(run) > 0;
         run = bitmask_next_run(solid, other_row, run.last + 1)) {
        if (span_length(run) <= 2 * reach)
            continue;
        bitmask_fill(centres, row, (struct span){column, run.first + reach - 1}, false);
        column = run.last - reach + 1;
    }
    bitmask_fill(centres, row, (struct span){column, solid->width - 1}, false);
}

/* The centres of every field that lies within the part's outline. NULL on failure. */
static struct bitmask *find_centres(const struct bitmask *pupil, struct circle circle,
                                    struct error *err)
{
    struct extent extent = extent_around(circle);
    struct bitmask *solid =
                       islands_small_holes(pupil, (size_t)(LARGEST_HOLE * circle_area(&circle))),
                   *centres = solid ? bitmask_new(pupil->width, pupil->height) : NULL;
    if (centres)
        bitmask_unite(solid, pupil);
    for (int top = 0; centres && top + extent.height <= pupil->height && !cancelled(); top++) {
        int row = top + extent.height / 2;
        bitmask_fill(centres, row, (struct span){0, pupil->width - 1}, true);
        for (int i = 0; i < extent.height; i++)
            keep_clear_of_gaps(centres, row, solid, top + i,
                               span_length(pupil_span(circle, i, extent.width)) / 2);
    }
    free(solid);
    if (centres ? cancel_check(err) : error_no_memory(err))
        return centres;
    free(centres);
    return NULL;
}

/* The lines of a grid, which take in both ends of a span. */
static bool on_line(int place, struct span span, double spacing)
{
    return (place - span.first) % max_int((int)spacing, 1) == 0 || place == span.last;
}

/*
 * Those on a grid, and those that touch the rim on the lines of a finer one, since each of them
 * sees only a little of it. No centre is at the frame's edge. NULL when memory runs out.
 */
static struct bitmask *choose_centres(const struct bitmask *all, struct circle circle)
{
    struct bitmask *chosen = bitmask_new(all->width, all->height);
    struct bounds box = bitmask_bounds(all);
    double step = 2 * circle.radius / STEPS_PER_DIAMETER,
           room = fmax(span_length(box.columns), span_length(box.rows) * circle.aspect),
           rim_step = fmin(step, room / STEPS_PER_DIAMETER) / 2;
    for (int row = box.rows.first; chosen && row <= box.rows.last; row++) {
        bool on_row = on_line(row, box.rows, step / circle.aspect),
             on_rim_row = on_line(row, box.rows, rim_step / circle.aspect);
        for (int column = box.columns.first; column <= box.columns.last; column++)
            if (bitmask_at(all, row, column) &&
                ((on_row && on_line(column, box.columns, step)) ||
                 (on_rim_row &&
                  !(bitmask_at(all, row, column - 1) && bitmask_at(all, row, column + 1))) ||
                 (!(bitmask_at(all, row - 1, column) && bitmask_at(all, row + 1, column)) &&
                  on_line(column, box.columns, rim_step))))
                bitmask_fill(chosen, row, (struct span){column, column}, true);
    }
    return chosen;
}

static bool withhold(const struct analysis *analysis, double diameter_mm, const char *cause)
{
    warning_add_on(analysis->warnings, WARN_NO_VALUE, 0, "test fields of Ø %g mm %s", diameter_mm,
                   cause);
    return true;
}

/* Warns if the fields miss some of the part. Squares about the centres are counted, as no circle
 * gets into a corner. */
static bool check_reach(const struct analysis *analysis, struct mask *all, struct circle circle,
                        struct error *err)
{
    double reach;
    if (!window_coverage(analysis, all, extent_around(circle), &reach, err))
        return false;
    if (reach < WHOLE_REACH)
        warning_add_on(analysis->warnings, WARN_PART_LEFT_OUT, ON_SAG | ON_FIGURE,
                       "the test fields leave out %.3g%% of the part, which is narrower there",
                       100 * (1 - reach));
    return true;
}

static bool fetch_heights(struct test_fields *fields, const struct analysis *analysis,
                          struct error *err)
{
    if (!part_draw(analysis->ws, analysis->part, FIT_PUPIL, &fields->image, NULL, err))
        return false;
    fields->heights = patch_frame(&fields->image);
    return analysis->ws->image->fetch(analysis->ws, &fields->heights, err);
}

bool test_fields_lay_out(struct test_fields *fields, const struct analysis *analysis,
                         double diameter_mm, struct error *err)
{
    double radius = diameter_mm / analysis->grid->pixel_mm / 2, aspect = analysis->grid->aspect;
    if ((fields->whole = 2 * radius >= 2 * analysis->fit->circle.radius - SAME_DIAMETER_PX))
        return true;
    struct circle circle = fields->circle =
        (struct circle){floor(radius + PUPIL_SLACK_PX / 2),
                        floor((radius + PUPIL_SLACK_PX / 2) / aspect), radius, aspect};
    if (2 * fmin(circle.cx, circle.cy) < FRAME_MIN_SIDE)
        return withhold(analysis, diameter_mm, "are under 8 pixels across");
    const struct bitmask *pupil = fit_pixels(analysis->ws, err);
    struct mask *all = pupil ? mask_adopt(find_centres(pupil, circle, err), err) : NULL;
    if (!all)
        return false;
    fields->centres = choose_centres(&all->bits, circle);
    size_t count = fields->centres ? bitmask_count(fields->centres) : 0;
    bool ok = (fields->centres || error_no_memory(err)) &&
              (count == 0 || check_reach(analysis, all, circle, err));
    mask_release(all);
    if (!ok)
        return false;
    if (count > 0 && count <= MOST_FIELDS)
        return fetch_heights(fields, analysis, err);
    free(fields->centres);
    fields->centres = NULL;
    return withhold(analysis, diameter_mm,
                    count == 0 ? "do not fit within the part"
                               : "would number over 25,000; judge a piece at a time with aperture");
}

/* If one field lacks a value, the worst is unknown. */
static void keep_worse(double *worst, double value)
{
    *worst = isnan(value) || value > *worst ? value : *worst;
}

static void take_in(struct worst_of_fields *worst, const struct metric_values *one)
{
    bool has_iso = one->measured >> METRIC_ISO & 1;
    worst->count++;
    keep_worse(&worst->pvr_nm, one->measured >> METRIC_PVR & 1 ? one->pvr_nm : NAN);
    keep_worse(&worst->iso.a_nm, has_iso ? one->iso.a_nm : NAN);
    keep_worse(&worst->iso.b_nm, has_iso ? one->iso.b_nm : NAN);
    keep_worse(&worst->iso.c_nm, has_iso ? one->iso.c_nm : NAN);
    keep_worse(&worst->iso.rmst_nm, has_iso ? one->iso.rmst_nm : NAN);
    keep_worse(&worst->iso.rmsi_nm, has_iso ? one->iso.rmsi_nm : NAN);
    keep_worse(&worst->iso.rmsa_nm, has_iso ? one->iso.rmsa_nm : NAN);
}

/* *values is left empty if the field's pixels cannot carry a fit. */
static bool measure_field(struct workspace *ws, const struct part *field, unsigned metrics,
                          struct metric_values *values, struct error *err)
{
    struct analysis analysis;
    struct warnings ignored = {0};
    values->measured = 0;
    if (analysis_open(&analysis, ws, field, &ignored, err))
        return metrics_measure(&analysis,
                               &(struct metric_spec){.named = metrics, .only_limited = metrics},
                               values, err);
    return err->code == ERR_NO_VALID_PIXELS || err->code == ERR_TOO_FEW_PIXELS ||
           err->code == ERR_ILL_CONDITIONED;
}

static void cut_out(const struct test_fields *fields, struct position centre,
                    const struct patch *field)
{
    struct window window = field->window;
    for (int row = 0; row < window.height; row++) {
        struct span span = pupil_span(fields->circle, row, window.width);
        const float *from = frame_row(&fields->heights, centre.row - window.height / 2 + row) +
                            centre.column - window.width / 2;
        for (int column = 0; column < window.width; column++)
            patch_row(field, row)[column] =
                column >= span.first && column <= span.last ? from[column] : NAN;
    }
}

static bool measure_all(const struct test_fields *fields, const struct analysis *of_part,
                        unsigned metrics, struct worst_of_fields *worst, struct error *err)
{
    struct extent extent = extent_around(fields->circle);
    struct patch field = {malloc(sizeof(float) * extent.width * extent.height),
                          {0, 0, extent.width, extent.height}};
    struct metric_values values;
    struct part part = *of_part->part;
    part.map.grid.window = field.window;
    part.spec.plan.pupil = pupil_spec_of_ring(fields->circle, 0);
    part.spec.plan.remove |= 1 << ABERRATION_PISTON;
    part.spec.probed = NULL;
    fit_spec_plain(&part.spec, 1);

    bool ok = field.pixels || error_no_memory(err);
    for (int row = 0; ok && row < fields->centres->height; row++)
        for (int column = 0; ok && column < fields->centres->width; column++) {
            if (!bitmask_at(fields->centres, row, column))
                continue;
            cut_out(fields, (struct position){row, column}, &field);
            part.map = map_with_frame(part.map, patch_frame(&field));
            if ((ok = measure_field(of_part->ws, &part, metrics, &values, err)))
                take_in(worst, &values);
        }
    if (!ok) /* the back end may still be reading the field */
        workspace_release_memory(of_part->ws);
    free(field.pixels);
    return ok;
}

bool test_fields_measure(const struct test_fields *fields, const struct analysis *analysis,
                         const struct metric_spec *spec, struct metric_values *values,
                         struct error *err)
{
    struct worst_of_fields *worst = &values->test_fields;
    *worst = (struct worst_of_fields){.diameter_mm = spec->field_mm};
    if (fields->centres)
        return measure_all(fields, analysis, spec->of_fields, worst, err);
    take_in(worst, fields->whole ? values : &(struct metric_values){0});
    worst->count = fields->whole;
    return true;
}

void test_fields_clear(struct test_fields *fields, const struct analysis *analysis)
{
    free(fields->centres);
    if (fields->image.pixels)
        image_free(analysis->ws, &fields->image);
}
