#include "daemon/maps/render.h"

#include "proto/formats/npy.h"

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

static bool draw_input(const struct decoding *decoding, const struct analysis *analysis,
                       struct drawn_map *map, struct error *err)
{
    const struct map *decoded = &decoding->source.map;
    const struct frame *frame = &decoded->frame;
    if (analysis->part->map.serial == decoded->serial && frame->offset_nm == 0)
        return write_frame(type_for(frame, analysis), decoding->arena, frame, map, err);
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
        (unwraps ? pipeline_unwrap : pipeline_demodulate)(
            task->ws, &recipe, &measurement->decoding.source, &part, &report, err) &&
        (part.map.where == ON_HOST || task->ws->image->fetch(task->ws, &part.map.frame, err)) &&
        write_frame(part.map.frame.offset_nm == 0 ? SAMPLE_F32 : SAMPLE_F64, &task->arena,
                    &part.map.frame, map, err);
    report_clear(&report);
    return ok;
}

/* The PSD's pitches are frequencies, and have an aspect of their own. */
static double aspect_of(enum map_view view, const double pitch[2], const struct analysis *analysis)
{
    return view == VIEW_PSD ? pitch[1] / pitch[0] : analysis->grid->aspect;
}

static bool draw_view(const struct measurement *measurement, const struct analysis *analysis,
                      struct drawn_map *map, struct error *err)
{
    struct frame frame;
    double pitch[2];
    if (!views_draw(analysis, map->view, &measurement->result.options.metrics, &frame, pitch,
                    err) ||
        !analysis->ws->image->fetch(analysis->ws, &frame, err))
        return false;
    map->grid = map->view != VIEW_PSD ? *analysis->grid
                                      : (struct grid){{0, 0, frame.width, frame.height},
                                                      false,
                                                      pitch[0],
                                                      aspect_of(map->view, pitch, analysis)};
    return write_frame(type_for(&frame, analysis), measurement->decoding.arena, &frame, map, err);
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

bool render_map(struct measurement *measurement, enum map_view view, struct drawn_map *map,
                struct error *err)
{
    const struct input *input = &measurement->result.input;
    const struct recipe *recipe = &measurement->result.options.recipe;
    struct map given = input_to_map(input);
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    *map = (struct drawn_map){
        NULL, map->name, given.grid, given.meaning.wavelength_nm, view, given.meaning.of_wavefront};
    if (!require_grid(input->header.cloud, "a map of pixels", err))
        return false;
    if (view == VIEW_SCATTER)
        return copy_scatter(input->header.derivation.deviations, &task.arena, map, err);
    if (view >= VIEW_WRAPPED && !has_fringes(recipe))
        return error_set(err, ERR_BAD_OPTION, "only an interferogram has view=%s",
                         views[view].name);
    while (lane_task_next(&task, err))
        task.ok =
            view >= VIEWS_DRAWN && step_unwrap.given(recipe)
                ? draw_phase(measurement, &task, map, err)
                : measurement_fit(measurement, &task, &analysis, err) &&
                      (view == VIEW_INPUT ? draw_input(&measurement->decoding, &analysis, map, err)
                                          : draw_view(measurement, &analysis, map, err));
    return keep_if(task.ok, &map->npy);
}

bool render_picture(struct measurement *measurement, const struct map_options *options,
                    struct picture *picture, struct error *err)
{
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    struct frame drawn;
    double pitch[2];
    picture->file = NULL;
    while (lane_task_next(&task, err))
        task.ok = measurement_fit(measurement, &task, &analysis, err) &&
                  views_draw(&analysis, options->view, &measurement->result.options.metrics, &drawn,
                             pitch, err) &&
                  cloud_plot(task.ws, &drawn, err) &&
                  picture_paint(task.arena.pool, arena_bytes(&task.arena), task.ws, &drawn,
                                aspect_of(options->view, pitch, &analysis), &options->picture,
                                picture, err);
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

static struct curve *trace(const struct analysis *analysis, const struct metric_spec *spec,
                           enum curve_kind kind, const struct curve_options *options,
                           struct error *err)
{
    const struct circle *circle = &analysis->fit->circle;
    struct spectrum spectrum;
    struct frame drawn;
    double pitch[2];
    if (kind == CURVE_PSD)
        return views_spectrum(analysis, &spectrum, err)
                   ? curve_radial_psd(analysis->ws, &spectrum, err)
                   : NULL;
    if ((kind == CURVE_PROFILE && !require_grid(spec->cloud, "a profile", err)) ||
        !views_draw(analysis, options->view, spec, &drawn, pitch, err))
        return NULL;
    return kind == CURVE_HISTOGRAM
               ? curve_histogram(analysis->ws, &drawn, options->bins, err)
               : curve_profile(analysis->ws, &drawn, line_end(&options->from, 0, &drawn, circle),
                               line_end(&options->to, drawn.width - 1, &drawn, circle), pitch[0],
                               circle->aspect, err);
}

struct curve *render_curve(struct measurement *measurement, enum curve_kind kind,
                           const struct curve_options *options, struct error *err)
{
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    struct curve *curve = NULL;
    while (lane_task_next(&task, err))
        task.ok =
            measurement_fit(measurement, &task, &analysis, err) &&
            (curve = trace(&analysis, &measurement->result.options.metrics, kind, options, err));
    if (!task.ok)
        free(curve);
    return task.ok ? curve : NULL;
}
