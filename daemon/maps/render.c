#include "daemon/maps/render.h"

#include "proto/formats/npy.h"

#include "daemon/maps/each_part.h"
#include "optics/metrics/diffraction.h"
#include "proto/options/warnings.h"
#include <stdlib.h>
#include <string.h>

/* float32, unless a pedestal or sheer size would make that lose the heights. */
static enum sample_type type_for(const struct frame *drawn, const struct analysis *analysis)
{
    const struct fit_result *fit = analysis->fit;
    double largest_nm =
        fmax(fabs(fit->lowest), fabs(fit->highest)) * fabs(analysis->part->map.frame.scale_nm);
    bool blurs = fabs(drawn->offset_nm) * 0x1p-24 > part_range_nm(analysis->part, fit) * 2e-6;
    return blurs || largest_nm > 1e30 ? SAMPLE_F64 : SAMPLE_F32;
}

static bool write_frame(enum sample_type type, const struct arena *arena, const struct frame *frame,
                        struct drawn_map *map, struct error *err)
{
    if ((map->npy = arena_take_beside(arena, npy_size(frame, type), err)))
        npy_write(frame, type, map->npy->data);
    return map->npy != NULL;
}

static bool draw_input(struct decoding *decoding, const struct analysis *analysis,
                       struct drawn_map *map, struct error *err)
{
    const struct map *decoded = &decoding->source.map;
    const struct frame *frame = &decoded->frame;
    if (analysis->part->map.serial == decoded->serial && frame->offset_nm == 0)
        return decoding_on_host(decoding, err) &&
               write_frame(type_for(frame, analysis), decoding->arena, frame, map, err);
    if (!(map->npy = arena_take_beside(decoding->arena, npy_size(frame, SAMPLE_F64), err)))
        return false;
    npy_write_header(SAMPLE_F64, frame->width, frame->height, map->npy->data);
    decoding_write_heights(decoding, (double *)(map->npy->data + NPY_HEADER_SIZE));
    return true;
}

/* A map on the way from phase to heights, which needs no fit. */
static bool draw_phase(struct measurement *measurement, struct lane_task *task,
                       struct drawn_map *map, struct error *err)
{
    struct recipe recipe = measurement->result.options.recipe;
    struct part part = {0};
    struct report report = {0};
    bool unwraps = map->view == VIEW_INPUT;
    recipe.fringes.shown = unwraps ? SHOW_PHASE : (enum fringe_view)(map->view - VIEW_WRAPPED);
    bool ok =
        measurement_decode(measurement, task, err) &&
        decoding_on_host(&measurement->decoding, err) &&
        (unwraps ? pipeline_unwrap : pipeline_demodulate)(
            task->ws, &recipe, &measurement->decoding.source, &part, &report, err) &&
        (part.map.where == ON_HOST || task->ws->image->fetch(task->ws, &part.map.frame, err)) &&
        write_frame(part.map.frame.offset_nm == 0 ? SAMPLE_F32 : SAMPLE_F64, &task->arena,
                    &part.map.frame, map, err);
    report_clear(&report);
    return ok;
}

/* A hit map is cut into the glass, and its file has no place for a doubt. One of the wrong sign
 * would double the error that it is meant to take off. */
static bool check_hit_map(const struct measurement *measurement, struct error *err)
{
    static const enum warning_code falsifying[] = {
        WARN_UNIT_ASSUMED,   WARN_WEDGE_ASSUMED, WARN_FRINGE_STEP, WARN_PHASE_BREAKS,
        WARN_VERTEX_UNKNOWN, WARN_FOCUS_UNKNOWN, WARN_DUST_SHADOW};
    const struct result *result = &measurement->result;
    json_t *body = json_parse_own(measurement->entry.body), *part;
    struct warnings warnings = {0};
    size_t at;
    if (!body)
        return error_no_memory(err);
    warnings_add_json(&warnings, json_object_get(body, "warnings"));
    json_array_foreach (json_object_get(body, "parts"), at, part)
        warnings_add_json(&warnings, json_object_get(part, "warnings"));
    json_decref(body);
    if (result->options.recipe.fit.plan.remove >> ABERRATION_POWER & 1)
        warning_drop(&warnings, WARN_FOCUS_UNKNOWN);
    warning_set open = warnings.raised & ~result->options.accept;
    if (open & (warning_bit(WARN_SIGN_UNKNOWN) | warning_bit(WARN_SIGN_ASSUMED)))
        return error_set(err, ERR_AMBIGUOUS,
                         "view=removal needs to know a bump from a dip; reanalyze with the sign "
                         "settled, or its doubt accepted");
    for (size_t i = 0; i < COUNT_OF(falsifying); i++)
        if (open & warning_bit(falsifying[i]))
            return error_set(
                err, ERR_AMBIGUOUS,
                "view=removal may polish in an error, as the heights have the doubt %s; "
                "reanalyze with that cured or accepted",
                warning_codes[falsifying[i]].code);
    return true;
}

/* A view, and what it was drawn from. Release `memory` once the task has ended. */
struct drawing {
    struct analysis analysis;
    struct drawn_view view;
    struct buffer *memory;
};

/* With parts=each, a view that lies on the frame has every part in it, and any other is of the
 * worst. */
static bool draw(struct measurement *measurement, struct lane_task *task, struct view_spec view,
                 struct drawing *drawing, struct error *err)
{
    if (measures_each_part(measurement) && view.extend_mm > 0)
        return error_set(err, ERR_BAD_OPTION,
                         "extend_mm is for one part; reanalyze with its number as parts");
    return (measures_each_part(measurement) && !views[view.view].axes
                ? each_part_draw(measurement, task, view, &drawing->analysis, &drawing->view,
                                 &drawing->memory, err)
                : measurement_fit(measurement, task, &drawing->analysis, err) &&
                      views_draw(&drawing->analysis, view, &measurement->result.options.metrics,
                                 &drawing->view, err)) &&
           (view.view != VIEW_REMOVAL || check_hit_map(measurement, err));
}

static bool write_view(struct lane_task *task, struct drawing *drawing, struct drawn_map *map,
                       struct error *err)
{
    struct frame *frame = &drawing->view.frame;
    map->grid = drawing->view.grid;
    map->centre = drawing->view.centre;
    return task->ws->image->fetch(task->ws, frame, err) &&
           write_frame(type_for(frame, &drawing->analysis), &task->arena, frame, map, err);
}

static bool copy_scatter(struct bytes deviations, const struct arena *arena, struct drawn_map *map,
                         struct error *err)
{
    if (!deviations.data)
        return error_set(err, ERR_BAD_OPTION, "only an average has view=scatter");
    if ((map->npy = arena_take_beside(arena, deviations.size, err)))
        memcpy(map->npy->data, deviations.data, deviations.size);
    return map->npy != NULL;
}

/* Work may be found to be cancelled only after it has made its file. */
static bool keep_if(bool ok, struct buffer **file)
{
    if (!ok) {
        buffer_release(*file);
        *file = NULL;
    }
    return ok;
}

bool render_map(struct measurement *measurement, struct view_spec shown, struct drawn_map *map,
                struct error *err)
{
    const struct input *input = &measurement->result.input;
    const struct recipe *recipe = &measurement->result.options.recipe;
    struct map given = input_to_map(input);
    struct lane_task task = measurement_task(measurement);
    struct drawing drawing = {0};
    enum map_view view = shown.view;
    *map = (struct drawn_map){NULL,
                              map->name,
                              given.grid,
                              given.meaning.wavelength_nm,
                              view,
                              given.meaning.of_wavefront,
                              window_middle(given.grid.window)};
    if (!require_grid(input->header.cloud, "a map of pixels", err))
        return false;
    if (view == VIEW_SCATTER)
        return copy_scatter(input->header.derivation.deviations, &task.arena, map, err);
    if (view >= VIEW_WRAPPED && !has_fringes(recipe))
        return error_set(err, ERR_BAD_OPTION, "only an interferogram has view=%s",
                         views[view].name);
    while (lane_task_next(&task, err))
        task.ok = view < VIEWS_DRAWN ? draw(measurement, &task, shown, &drawing, err) &&
                                           write_view(&task, &drawing, map, err)
                  : step_unwrap.given(recipe)
                      ? draw_phase(measurement, &task, map, err)
                      : measurement_fit(measurement, &task, &drawing.analysis, err) &&
                            draw_input(&measurement->decoding, &drawing.analysis, map, err);
    buffer_release(drawing.memory);
    return keep_if(task.ok, &map->npy);
}

bool render_picture(struct measurement *measurement, const struct map_options *options,
                    struct picture *picture, struct error *err)
{
    struct lane_task task = measurement_task(measurement);
    struct drawing drawing = {0};
    picture->file = NULL;
    while (lane_task_next(&task, err))
        task.ok =
            draw(measurement, &task, options->shown, &drawing, err) &&
            cloud_plot(task.ws, &drawing.view.frame, err) &&
            picture_paint(task.arena.pool, arena_bytes(&task.arena), task.ws, &drawing.view.frame,
                          drawing.view.grid.aspect, &options->picture, picture, err);
    buffer_release(drawing.memory);
    return keep_if(task.ok, &picture->file);
}

/* Unless it is given, the line runs across the map along the row nearest the circle's centre. */
static struct place line_end(const struct numbers *given, int column, const struct frame *map,
                             const struct circle *circle)
{
    return given->count > 0
               ? (struct place){given->values[0], given->values[1]}
               : (struct place){column, fmin(fmax(round(circle->cy), 0), map->height - 1)};
}

static struct curve *trace(struct measurement *measurement, struct lane_task *task,
                           enum curve_kind kind, const struct curve_options *options,
                           struct drawing *drawing, struct error *err)
{
    const struct analysis *analysis = &drawing->analysis;
    const struct frame *drawn = &drawing->view.frame;
    struct spectrum spectrum;
    if (kind >= CURVE_PSD && !measurement_fit(measurement, task, &drawing->analysis, err))
        return NULL;
    if (kind == CURVE_MTF)
        return diffraction_mtf_curve(analysis, measurement->result.options.metrics.light, err);
    if (kind == CURVE_PSD)
        return views_spectrum(analysis, &spectrum, err) ? curve_radial_psd(task->ws, &spectrum, err)
                                                        : NULL;
    if ((kind == CURVE_PROFILE && !require_grid(task->cloud, "a profile", err)) ||
        !draw(measurement, task, (struct view_spec){.view = options->view}, drawing, err))
        return NULL;
    const struct circle *circle = &analysis->fit->circle;
    return kind == CURVE_HISTOGRAM
               ? curve_histogram(task->ws, drawn, options->bins, err)
               : curve_profile(task->ws, drawn, line_end(&options->from, 0, drawn, circle),
                               line_end(&options->to, drawn->width - 1, drawn, circle),
                               analysis->grid->pixel_mm, circle->aspect, err);
}

struct curve *render_curve(struct measurement *measurement, enum curve_kind kind,
                           const struct curve_options *options, struct error *err)
{
    struct lane_task task = measurement_task(measurement);
    struct drawing drawing = {0};
    struct curve *curve = NULL;
    while (lane_task_next(&task, err))
        task.ok = (curve = trace(measurement, &task, kind, options, &drawing, err));
    buffer_release(drawing.memory);
    if (!task.ok)
        free(curve);
    return task.ok ? curve : NULL;
}
