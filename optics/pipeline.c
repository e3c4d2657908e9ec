/*
 * The steps run in their table's order. Two things can be found out only from a fit, and send the
 * frame back to the start: a value that is padding, and a pedestal too high for float32.
 */
#include "optics/pipeline.h"

#include "optics/combine/drift.h"
#include "optics/screen/screen.h"

/* Heights may be this many times their range before float32 costs a noticeable share of it. */
#define PEDESTAL_LIMIT 4

/* Each round gains float32's 24 bits, and float64 has 53. */
enum { MOST_ROUNDS = 3 };

struct pipeline {
    struct workspace *ws;
    const struct recipe *recipe;
    struct map_source *source;
    struct part *part;
    struct report *report;
    struct screening screening;
    double level; /* the pedestal that has been found so far */
};

static bool run_stage(const struct pipeline *run, enum stage stage, struct error *err)
{
    for (const struct step *const *step = steps; *step; step++) {
        if ((*step)->stage != stage || !(*step)->given(run->recipe))
            continue;
        struct part in = *run->part;
        if (!(*step)->run(run->ws, run->recipe, &in, run->part, run->report, err))
            return false;
        if (run->part->map.frame.pixels != in.map.frame.pixels)
            map_free(run->ws, &in.map);
    }
    return true;
}

/* Leaves out of a spec what has been cut already, so that the same options give the same pixels. */
static void discount_history(const struct map_history *history, bool reshaped,
                             struct pupil_spec *spec)
{
    const struct circle *whole = &history->whole;
    struct rectangle *box = &spec->rectangle;
    spec->trim = max_int(spec->trim - history->trim, 0);
    if (box->kind == RECTANGLE_SHARE)
        box->width = box->height = fmin(box->width / history->clear_rectangle, 1);
    bool was_cut = history->clear_aperture < 1;
    /* A rim that was cut is no longer the one that was trimmed, and cannot be grown back. */
    spec->losses.trim = history->clear_rectangle < 1 || (was_cut && reshaped) ? 0 : history->trim;
    if (spec->aperture.kind != APERTURE_AUTO || spec->clear_aperture == 1 || whole->radius == 0 ||
        (!was_cut && (reshaped || spec->shares_after_trim || box->kind != RECTANGLE_NONE)))
        return;
    if (reshaped) { /* the circle is then found anew, and is the one that was cut out */
        spec->clear_aperture = fmin(spec->clear_aperture / history->clear_aperture, 1);
        spec->obscuration /= history->clear_aperture;
    } else {
        spec->aperture = (struct aperture){APERTURE_GIVEN, whole->cx, whole->cy, whole->radius};
    }
}

static void start(const struct pipeline *run)
{
    const struct map *map = &run->source->map;
    struct part *part = run->part;
    map_free(run->ws, &part->map);
    *part = (struct part){*map, run->recipe->fit, .pedestal = run->source->decode ? 0 : run->level};
    part->spec.probed =
        run->recipe->screens && !run->ws->backend->cloud.places && frame_has_samples(&map->frame)
            ? &map->frame
            : NULL;
    struct map_history history = map->history;
    if (step_part.given(run->recipe)) /* its circle is that of the whole tray */
        history.whole.radius = 0;
    discount_history(&history, step_reshape.given(run->recipe), &part->spec.plan.pupil);
    report_clear(run->report);
    for (const struct step *const *step = steps; *step; step++)
        if ((*step)->count)
            report_count(run->report, (*step)->count, 0, 0);
}

static bool screen(struct pipeline *run, const struct part *part, struct error *err)
{
    struct analysis analysis;
    struct phase_report *phase = &run->report->phase;
    run->screening.breaks = step_unwrap.given(run->recipe) ? &phase->breaks : NULL;
    run->screening.has_islands = phase->joining.islands > 1;
    return analysis_open(&analysis, run->ws, part, &run->report->warnings, err) &&
           (run->ws->backend->cloud.places
                ? screen_cloud(&run->screening, run->level, &analysis, err)
                : screen_fitted(&run->screening, &analysis, err));
}

/* A frame is screened on the camera's grid, so one that will be reshaped has a fit for that alone.
 */
static bool screen_unshaped(struct pipeline *run, struct error *err)
{
    struct part part = part_unshaped(run->part);
    return screen(run, &part, err);
}

/* As far as the aperture and the screening. It stops early if that finds padding. */
static bool find_aperture(struct pipeline *run, struct error *err)
{
    bool screens = run->recipe->screens, reshapes = step_reshape.given(run->recipe);
    start(run);
    if (run_stage(run, STAGE_PHASE, err) && run_stage(run, STAGE_CORRECTION, err) &&
        (screens && reshapes
             ? screen_unshaped(run, err) &&
                   (run->screening.padded || run_stage(run, STAGE_APERTURE, err))
             : run_stage(run, STAGE_APERTURE, err) && (!screens || screen(run, run->part, err))))
        return true;
    return err->code == ERR_NO_VALID_PIXELS && run->report->uncovered &&
           run->report->uncovered->pixels > 0 &&
           error_set(err, ERR_NO_OVERLAP,
                     "the part lies outside what is to be subtracted from it; check offset_px "
                     "and reference_circle");
}

/* Decides which pixels count, and gives their fit. NULL on failure. */
static const struct fit_result *choose_pixels(struct pipeline *run, struct error *err)
{
    struct map_source *source = run->source;

    struct screening *screening = &run->screening;
    *screening = (struct screening){&source->map.frame, source->drop_padding != NULL,
                                    run->recipe->allows_wrapped,
                                    .fringe_nm = meaning_fringe_nm(&source->map.meaning)};
    if (!run->ws->backend->cloud.places)
        screen_edges(screening);
    do {
        if ((screening->padded && source->drop_padding &&
             !source->drop_padding(source, screening->padding, err)) ||
            !find_aperture(run, err))
            return NULL;
    } while (screening->padded);
    bool ok = (part_number(run->recipe) <= run->report->parts ||
               error_set(err, ERR_BAD_OPTION, "there is no part %d, as the frame holds %d",
                         part_number(run->recipe), run->report->parts)) &&
              run_stage(run, STAGE_FIGURE, err) && run_stage(run, STAGE_OUTLIERS, err);
    return ok ? fit_part(run->ws, run->part, NULL, err) : NULL;
}

/*
 * Float64 or integer heights may sit on a pedestal that float32 cannot see past. Only the pixels
 * that take part can say so, since the rest may hold anything, and only the fit knows which those
 * are. So such a frame is decoded again with the pedestal taken off. NULL on failure.
 */
static const struct fit_result *choose_level(struct pipeline *run, struct error *err)
{
    struct map_source *source = run->source;
    for (int round = 1;; round++) {
        const struct fit_result *fit = choose_pixels(run, err);
        double middle = fit ? (fit->lowest + fit->highest) / 2 : 0;
        if (!fit || !(fabs(middle) > PEDESTAL_LIMIT * (fit->highest - fit->lowest)) ||
            !(step_subtract.given(run->recipe) ||
              (source->encoding &&
               encoding_rounds(source->encoding, fmax(-fit->lowest, fit->highest)))))
            return fit;
        run->level += middle;
        if (round == MOST_ROUNDS)
            return fit;
        if (source->decode && !source->decode(source, run->level, err))
            return NULL;
    }
}

bool pipeline_condition(struct workspace *ws, const struct recipe *recipe,
                        struct map_source *source, struct part *part, struct report *report,
                        struct error *err)
{
    struct pipeline run = {ws, recipe, source, part, .report = report};
    part->map = source->map;
    const struct fit_result *fit = choose_level(&run, err);
    if (!fit)
        return false;
    report->level = run.level;
    size_t uncovered = report->uncovered ? report->uncovered->pixels : 0;
    if (uncovered > 0)
        warning_add(&report->warnings, WARN_NOT_COVERED,
                    "%zu of the frame's %zu valid pixels lie outside what was subtracted, and "
                    "became no data",
                    uncovered, uncovered + part->valid_pixels);
    if (part->map.history.scatter)
        scatter_doubt_unlike(*part->map.history.scatter, recipe->fit.plan.remove, fit,
                             &report->warnings);
    return run_stage(&run, STAGE_HEIGHTS, err);
}

bool pipeline_unwrap(struct workspace *ws, const struct recipe *recipe, struct map_source *source,
                     struct part *part, struct report *report, struct error *err)
{
    struct pipeline run = {ws, recipe, source, part, .report = report};
    part->map = source->map;
    start(&run);
    return run_stage(&run, STAGE_PHASE, err);
}

bool pipeline_demodulate(struct workspace *ws, const struct recipe *recipe,
                         struct map_source *source, struct part *part, struct report *report,
                         struct error *err)
{
    struct part in = {source->map, .spec = recipe->fit};
    struct frame *frame = &part->map.frame;
    *part = in;
    if (is_oblique(recipe) && !step_stretch.run(ws, recipe, &in, part, report, err))
        return false;
    in = *part;
    if (!(step_demodulate.given(recipe) ? step_demodulate : step_single_frame)
             .run(ws, recipe, &in, part, report, err))
        return false;
    if (recipe->fringes.shown != SHOW_PHASE)
        frame->offset_nm = 0, frame->scale_nm = 1;
    else if (report->phase.model.flipped)
        frame->scale_nm *= -1;
    return true;
}
