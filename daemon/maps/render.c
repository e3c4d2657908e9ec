#include "daemon/maps/render.h"

#include "optics/screen/cloud_engine.h"
#include "proto/formats/npy.h"

#include <stdlib.h>

/* float32, unless a pedestal or sheer size would make that lose the heights. */
static enum sample_type type_for(const struct frame *map, const struct inspector *inspector)
{
    const struct fit_result *fit = inspector->fit;
    double scale_nm = fabs(fitter_frame(inspector->fitter)->scale_nm);
    double range_nm = (fit->highest - fit->lowest) * scale_nm;
    double largest_nm = fmax(fabs(fit->lowest), fabs(fit->highest)) * scale_nm;
    bool blurs = fabs(map->offset_nm) * 0x1p-24 > range_nm * 2e-6;
    return blurs || largest_nm > 1e30 ? SAMPLE_F64 : SAMPLE_F32;
}

static bool write_frame(const struct measurement *measurement, const struct frame *frame,
                        struct drawn_map *map, struct error *err)
{
    enum sample_type type = type_for(frame, &measurement->inspector);
    if ((map->npy = measurement_take(measurement, npy_size(frame, type), err)))
        npy_write(frame, type, map->npy->data);
    return map->npy != NULL;
}

static bool draw_input(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    struct drawn_map *map = context;
    const struct measurement *measurement = &job->measurement;
    if (measurement_fitted_as_decoded(measurement))
        return write_frame(measurement, fitter_frame(fitter), map, err);
    struct frame shape = {.width = map->grid.window.width, .height = map->grid.window.height};
    if (!(map->npy = measurement_take(measurement, npy_size(&shape, SAMPLE_F64), err)))
        return false;
    npy_write_header(SAMPLE_F64, shape.width, shape.height, map->npy->data);
    measurement_write_input(measurement, (double *)(map->npy->data + NPY_HEADER_SIZE));
    return true;
}

/* The PSD's pitches are frequencies, and have an aspect of their own. */
static double aspect_of(enum map_view view, const double pitch[2], const struct result *result)
{
    return view == VIEW_PSD ? pitch[1] / pitch[0] : result->conditioned.aspect;
}

static bool draw_view(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    (void)fitter;
    struct drawn_map *map = context;
    const struct result *result = &job->measurement.result;
    struct frame frame;
    double pitch[2];
    struct inspector *inspector = &job->measurement.inspector;
    if (!views_draw(inspector, map->view, &result->options.metrics, &frame, pitch, err) ||
        !inspector->shop.ops->fetch(&inspector->shop, &frame, err))
        return false;
    if (map->view == VIEW_PSD || result->conditioned.regridded)
        map->grid = (struct grid){{0, 0, frame.width, frame.height},
                                  false,
                                  pitch[0],
                                  aspect_of(map->view, pitch, result)};
    return write_frame(&job->measurement, &frame, map, err);
}

static bool copy_scatter(const struct measurement *measurement, struct drawn_map *map,
                         struct error *err)
{
    struct bytes scatter = measurement->result.input.header.scatter;
    if (!scatter.data)
        return error_set(err, ERR_BAD_OPTION, "only an average has view=scatter");
    if ((map->npy = measurement_take(measurement, scatter.size, err)))
        memcpy(map->npy->data, scatter.data, scatter.size);
    return map->npy != NULL;
}

/* Work may be found to be cancelled only after the visit has made its file. */
static bool visit_for_file(struct job *job, struct visit visit, struct buffer **file,
                           struct error *err)
{
    *file = NULL;
    if (job_visit(job, visit, err))
        return true;
    buffer_release(*file);
    *file = NULL;
    return false;
}

bool render_map(struct job *job, enum map_view view, struct drawn_map *map, struct error *err)
{
    const struct input *input = &job->measurement.result.input;
    *map = (struct drawn_map){NULL,
                              map->name,
                              input_grid(input),
                              input->in_force.wavelength_nm,
                              view,
                              input->in_force.quantity == QUANTITY_WAVEFRONT};
    if (!require_grid(input->header.cloud, "a map of pixels", err))
        return false;
    return view == VIEW_SCATTER
               ? copy_scatter(&job->measurement, map, err)
               : visit_for_file(job,
                                (struct visit){view == VIEW_INPUT ? draw_input : draw_view, map},
                                &map->npy, err);
}

struct painting {
    const struct map_options *options;
    struct picture *picture;
};

static bool paint_view(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    (void)fitter;
    const struct painting *painting = context;
    struct measurement *measurement = &job->measurement;
    enum map_view view = painting->options->view;
    struct frame map;
    double pitch[2];
    return views_draw(&measurement->inspector, view, &measurement->result.options.metrics, &map,
                      pitch, err) &&
           cloud_plot(&measurement->inspector.shop, &map, err) &&
           pictures_paint(job->service->pool, loans_bytes(&measurement->loans),
                          &measurement->inspector.shop, &map,
                          aspect_of(view, pitch, &measurement->result), &painting->options->picture,
                          painting->picture, err);
}

bool render_picture(struct job *job, const struct map_options *options, struct picture *picture,
                    struct error *err)
{
    return visit_for_file(job, (struct visit){paint_view, &(struct painting){options, picture}},
                          &picture->file, err);
}

struct tracing {
    enum curve_kind kind;
    const struct curve_options *options;
    struct curve *curve;
};

/* Unless it is given, the line runs across the map along the row nearest the circle's centre. */
static struct place line_end(const struct numbers *given, int column, const struct frame *map,
                             const struct circle *circle)
{
    return given->count > 0
               ? (struct place){given->values[0], given->values[1]}
               : (struct place){column, fmin(fmax(round(circle->cy), 0), map->height - 1)};
}

static struct curve *trace_map(const struct tracing *tracing, struct measurement *measurement,
                               struct error *err)
{
    const struct curve_options *options = tracing->options;
    const struct result *result = &measurement->result;
    const struct workshop *shop = &measurement->inspector.shop;
    const struct circle *circle = &result->found.fit.circle;
    struct frame map;
    double pitch[2];
    if ((tracing->kind == CURVE_PROFILE &&
         !require_grid(result->input.header.cloud, "a profile", err)) ||
        !views_draw(&measurement->inspector, options->view, &result->options.metrics, &map, pitch,
                    err))
        return NULL;
    return tracing->kind == CURVE_HISTOGRAM
               ? curve_histogram(shop, &map, options->bins, err)
               : curve_profile(shop, &map, line_end(&options->from, 0, &map, circle),
                               line_end(&options->to, map.width - 1, &map, circle), pitch[0],
                               circle->aspect, err);
}

static bool trace(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    (void)fitter;
    struct tracing *tracing = context;
    struct spectrum spectrum;
    if (tracing->kind != CURVE_PSD)
        tracing->curve = trace_map(tracing, &job->measurement, err);
    else if (views_spectrum(&job->measurement.inspector, &spectrum, err))
        tracing->curve = curve_radial_psd(&job->measurement.inspector.shop, &spectrum, err);
    return tracing->curve != NULL;
}

struct curve *render_curve(struct job *job, enum curve_kind kind,
                           const struct curve_options *options, struct error *err)
{
    struct tracing tracing = {kind, options, NULL};
    if (job_visit(job, (struct visit){trace, &tracing}, err))
        return tracing.curve;
    free(tracing.curve);
    return NULL;
}
