#include "optics/phase/single_frame.h"

#include "optics/base/cancel.h"
#include "optics/fit/part.h"
#include "optics/phase/join.h"
#include "optics/phase/levels.h"
#include "optics/phase/smooth_model.h"
#include "optics/phase/unwrap.h"
#include "optics/phase/wide_fringes.h"

enum { BINNED_FRINGE_PX = 12, ROUNDS = 8, WIDTH_SAMPLES = 2048 };

/* The sigmas of the windows, in fringes: for the direction, for the phase, and for the lighting. */
#define DIRECTION_WINDOW 0.6
#define PHASE_WINDOW 0.4
#define WIDE_WINDOW 1.2

#define FEWEST_FRINGES 6
#define ENOUGH_FRINGES 15
#define STRAY_RAD 1
#define MOST_STRAY 0.01
#define MOST_MISFIT 0.5
#define MOST_UNSEEN_RAD 0.1

/* A window may leave so many times the median's misfit, and in any case this share of its
 * modulation. */
#define MOST_OF_USUAL_MISFIT 3
#define HARMLESS_MISFIT 0.15

struct solving {
    struct workspace *ws;
    struct single_frame job;
    struct model_samples *samples;
    double fringe_cells; /* the median width */
};

/*
 * Roughly, in pixels. Counts that are a radian of phase apart differ by a quarter as much, in the
 * mean square, as those that are far apart.
 */
static double fringe_width(const struct stack *frame, const struct bitmask *part,
                           struct bounds bounds)
{
    enum { MOST_LAGS = 48 };
    double squares[MOST_LAGS] = {0}, greatest = 0;
    int lags[MOST_LAGS] = {0}, count = 1;
    for (int lag = 1; 4 * lag < span_length(bounds.columns); lag += max_int(lag / 4, 1), count++) {
        double sum = 0, pairs = 0;
        for (int i = 0; i < WIDTH_SAMPLES; i++) {
            struct position at = sample_place(bounds, i / 2),
                            to = {at.row + lag * (i % 2), at.column + lag * !(i % 2)};
            if (!bitmask_at(part, at.row, at.column) || !bitmask_holds(part, to.row, to.column))
                continue;
            float rise = count_at(frame, frame->type, 0, to.row, to.column) -
                         count_at(frame, frame->type, 0, at.row, at.column);
            if (fabsf(rise) <= frame->full_scale)
                sum += rise * rise, pairs++;
        }
        lags[count] = lag;
        greatest = fmax(greatest, squares[count] = sum / fmax(pairs, 1));
    }
    for (int i = 1; i < count; i++)
        if (squares[i] > greatest / 4)
            return 2 * M_PI *
                   (lags[i] - (lags[i] - lags[i - 1]) * (squares[i] - greatest / 4) /
                                  (squares[i] - squares[i - 1]));
    return BINNED_FRINGE_PX;
}

static struct patch plane_of(const struct single_frame *job, int plane)
{
    return (struct patch){cell_at(job, plane, 0, 0), {0, 0, job->cells.width, job->cells.height}};
}

/* On the binned pixels. */
static struct position cell_centre(struct position cell)
{
    return (struct position){CELL_SIDE * cell.row + CELL_SIDE / 2,
                             CELL_SIDE * cell.column + CELL_SIDE / 2};
}

static void run_pass(struct solving *solving, enum single_pass pass, struct patch out)
{
    solving->job.out = out;
    solving->ws->backend->phase->single_pass(solving->ws, pass, &solving->job);
}

static bool smooth_planes(const struct solving *solving, int from, int to, int count, double window,
                          struct error *err)
{
    double sigma = fmax(window * solving->fringe_cells, 1);
    struct smoothing gaussian = {{(int)ceil(3 * sigma), (int)ceil(3 * sigma)}, {sigma, sigma}};
    for (int i = 0; i < count; i++) {
        struct patch source = plane_of(&solving->job, from + i),
                     target = plane_of(&solving->job, to + i);
        if (!solving->ws->image->smooth(solving->ws, &source, &gaussian, &target, err))
            return false;
    }
    return cancel_check(err);
}

static bool sample_plane(const struct solving *solving, int plane, struct error *err)
{
    struct patch image = plane_of(&solving->job, plane);
    struct frame frame = patch_frame(&image);
    struct model_samples *samples = solving->samples;
    return solving->ws->backend->phase->gather(solving->ws, &frame, samples->cells, samples->count,
                                               samples->values, err);
}

/* Lays the three grids over the part, and bins its counts. */
static bool bin_counts(struct solving *solving, const struct stack *on_host,
                       const struct bitmask *part, struct error *err)
{
    const struct workspace *ws = solving->ws;
    struct single_frame *job = &solving->job;
    struct bounds bounds = bitmask_bounds(part);
    double width_px = fringe_width(on_host, part, bounds);
    job->bin = max_int((int)(width_px / BINNED_FRINGE_PX), 1);
    job->usual_slope = (float)(2 * M_PI * job->bin / width_px);
    int cell_px = CELL_SIDE * job->bin;
    solving->fringe_cells = width_px / cell_px;
    job->cells = (struct extent){ceil_div(span_length(bounds.columns), cell_px) + 2,
                                 ceil_div(span_length(bounds.rows), cell_px) + 2};
    job->box = (struct window){bounds.columns.first - cell_px, bounds.rows.first - cell_px,
                               job->cells.width * cell_px, job->cells.height * cell_px};
    if (max_int(job->box.width, job->box.height) > FRAME_MAX_SIDE)
        return error_set(
            err, ERR_BAD_SHAPE,
            "the part and a margin of %d pixels must fit within %d; give a smaller aperture",
            2 * cell_px, FRAME_MAX_SIDE);

    struct patch counts;
    if (!image_alloc(ws, job->box.width, job->box.height, &counts, err) ||
        !image_alloc(ws, CELL_SIDE * job->cells.width, CELL_SIDE * job->cells.height, &job->binned,
                     err))
        return false;
    run_pass(solving, SINGLE_read, counts);
    struct frame frame = patch_frame(&counts);
    struct bitmask *within = bitmask_moved(part, (struct shift){-job->box.left, -job->box.top},
                                           job->box.width, job->box.height);
    bool ok = (within || error_no_memory(err)) && ws->image->copy(ws, &frame, within, &counts, err);
    free(within);
    if (ok)
        ws->image->bin(ws, &counts, job->bin, &job->binned);
    image_free(ws, &counts);
    return ok && (job->planes = ws->image->alloc(
                      ws, sizeof(float) * CELL_PLANES * job->cells.width * job->cells.height, err));
}

/* A gradient gives the fringes' direction only to half a turn, so twice that is unwrapped. Where
 * fringes close, the cut must run through the widest ones, and a guide would only blur them. */
static bool find_rough_phase(struct solving *solving, struct patch *wrapped, struct error *err)
{
    const struct workspace *ws = solving->ws;
    struct single_frame *job = &solving->job;
    struct patch angles = plane_of(job, CELL_ANGLE), doubts = plane_of(job, CELL_DOUBT), directions;
    run_pass(solving, SINGLE_sum_slopes, angles);
    if (!smooth_planes(solving, CELL_SUMS, CELL_MEANS, SLOPE_SUMS, DIRECTION_WINDOW, err))
        return false;
    run_pass(solving, SINGLE_orient, angles);
    if (!unwrap_by_doubt(ws, &angles, &doubts, &directions, err) ||
        !image_alloc(ws, job->binned.window.width, job->binned.window.height, wrapped, err))
        return false;
    job->directions = directions.pixels;
    run_pass(solving, SINGLE_rough_phase, *wrapped);
    image_free(ws, &directions);
    return true;
}

static bool start_model(struct solving *solving, struct error *err)
{
    struct workspace *ws = solving->ws;
    struct single_frame *job = &solving->job;
    struct model_samples *samples = solving->samples;
    struct patch wrapped, unwrapped;
    if (!find_rough_phase(solving, &wrapped, err))
        return false;
    struct frame frame = patch_frame(&wrapped);
    if (!unwrap_frame(ws, &frame, 1, &unwrapped, &(size_t){0}, err))
        return false;
    image_free(ws, &wrapped);

    struct position centres[MODEL_SAMPLES];
    samples->count = MODEL_SAMPLES;
    for (int i = 0; i < MODEL_SAMPLES; i++) {
        samples->cells[i] =
            sample_place((struct bounds){{1, job->cells.width - 2}, {1, job->cells.height - 2}}, i);
        centres[i] = cell_centre(samples->cells[i]);
    }
    if (!sample_plane(solving, CELL_MEANS + SLOPE_1, err))
        return false;
    model_weigh(samples);
    struct map rough = map_with_image((struct map){.frame.scale_nm = 1}, &unwrapped);
    struct bitmask *known = map_within(ws, &rough, -INFINITY, INFINITY, err);
    struct joining joining;
    bool ok =
        known && join_islands(ws, known, 1, &rough, &joining, err) &&
        ((double)joining.unsure_pixels <= MOST_STRAY * (double)bitmask_count(known) ||
         error_set(err, ERR_NO_FRINGES,
                   "the fringes cannot be followed across the gaps in the mask; tilt so that they "
                   "cross them, or take a stack")) &&
        ws->backend->phase->gather(ws, &rough.frame, centres, MODEL_SAMPLES, samples->values, err);
    free(known);
    map_free(ws, &rough);
    return ok && model_start(samples, job, err);
}

/* Each round fits the fringes in a window about each cell, and adds their departure to the model.
 */
static bool refine_model(struct solving *solving, struct error *err)
{
    struct single_frame *job = &solving->job;
    for (int round = 1;; round++) {
        solving->fringe_cells =
            1 / fmax(model_slope(solving->samples, job), 1.0 / job->cells.width);
        run_pass(solving, SINGLE_sum_fringes, plane_of(job, 0));
        if (!smooth_planes(solving, CELL_SUMS, CELL_MEANS, FRINGE_SUMS, PHASE_WINDOW, err))
            return false;
        run_pass(solving, SINGLE_solve, plane_of(job, 0));
        if (!sample_plane(solving, CELL_ANGLE, err))
            return false;
        if (round == ROUNDS)
            return true;
        model_improve(solving->samples, job);
        if (!smooth_planes(solving, CELL_BIAS, CELL_WIDE_BIAS, 2, WIDE_WINDOW, err))
            return false;
    }
}

static bool find_median(const struct solving *solving, int plane, double *median, struct error *err)
{
    struct model_samples *samples = solving->samples;
    if (!sample_plane(solving, plane, err))
        return false;
    for (int i = 0; i < samples->count; i++)
        samples->values[i] = isnan(samples->values[i]) ? INFINITY : samples->values[i];
    *median = quantile_of(samples->values, samples->count, 0.5);
    return true;
}

/*
 * Phase that the window misses changes the counts on a fringe's flanks, and not at its crests. So
 * its variance is -4 times the covariance of the squared misfit with the cosine of twice the phase,
 * to which noise adds nothing. Three standard errors come off.
 */
static bool measure_unseen(const struct solving *solving, double *unseen_rad, struct error *err)
{
    const struct single_frame *job = &solving->job;
    const struct model_samples *samples = solving->samples;
    struct frame binned = patch_frame(&job->binned);
    struct position centres[MODEL_SAMPLES];
    float phases[MODEL_SAMPLES] = {0}, left[MODEL_SAMPLES];
    for (int i = 0; i < samples->count; i++) {
        struct position cell = samples->cells[i];
        centres[i] = cell_centre(cell);
        phases[i] = samples->values[i] + model_at(job, job->cells, cell.row, cell.column);
    }
    if (!solving->ws->backend->phase->gather(solving->ws, &binned, centres, samples->count, left,
                                             err) ||
        !sample_plane(solving, CELL_BIAS, err))
        return false;
    for (int i = 0; i < samples->count; i++)
        left[i] -= samples->values[i];
    if (!sample_plane(solving, CELL_MODULATION, err))
        return false;
    double count = 0, squares = 0, fourths = 0, waves = 0, products = 0;
    for (int i = 0; i < samples->count; i++) {
        double cosine = isnan(phases[i]) ? NAN : turn_cosine(phases[i]),
               misfit = left[i] / samples->values[i] - cosine, square = misfit * misfit,
               wave = 2 * cosine * cosine - 1;
        if (square < 4)
            count++, squares += square, fourths += square * square, waves += wave,
                products += square * wave;
    }
    *unseen_rad =
        sqrt(fmax(-4 * (products - squares * waves / count + 3 * sqrt(fourths / 2)) / count, 0));
    return true;
}

/* While the samples hold the last departures. */
static bool measure_quality(const struct solving *solving, const struct bitmask *part,
                            struct fringe_quality *quality, struct error *err)
{
    const struct model_samples *samples = solving->samples;
    double cell_px = CELL_SIDE * solving->job.bin, bias, stray = 0;
    for (int i = 0; i < samples->count; i++)
        stray += !(fabsf(samples->values[i]) <= STRAY_RAD / (2 * M_PI));
    quality->stray = stray / samples->count;
    quality->fringes =
        2 * sqrt((double)bitmask_count(part) / M_PI) / (solving->fringe_cells * cell_px);
    quality->window_px = sqrt(8 * M_LN2) * fmax(PHASE_WINDOW * solving->fringe_cells, 1) * cell_px;
    if (!measure_unseen(solving, &quality->unseen_rad, err) ||
        !find_median(solving, CELL_DOUBT, &quality->misfit, err) ||
        !find_median(solving, CELL_MODULATION, &quality->modulation, err) ||
        !find_median(solving, CELL_BIAS, &bias, err))
        return false;
    quality->contrast = quality->modulation / fmax(bias, quality->modulation);
    return true;
}

/* A window's fit smooths over a narrow bump, dust or a hole, and only its misfit shows them. */
static bool doubt_unfit(const struct solving *solving, double usual_misfit,
                        struct warnings *warnings, struct error *err)
{
    const struct single_frame *job = &solving->job;
    struct patch misfits = plane_of(job, CELL_DOUBT);
    struct map map = map_with_image((struct map){.frame.scale_nm = 1}, &misfits);
    struct bitmask *unfit =
        map_within(solving->ws, &map, fmax(MOST_OF_USUAL_MISFIT * usual_misfit, HARMLESS_MISFIT),
                   INFINITY, err);
    if (!unfit)
        return false;
    struct bounds at = bitmask_bounds(unfit);
    int cell_px = CELL_SIDE * job->bin;
    if (bitmask_count(unfit) > 0)
        warning_add(warnings, WARN_PHASE_LOST,
                    "the fringes do not fit within columns %d to %d and rows %d to %d, as at dust, "
                    "a hole, or a bump too narrow for them",
                    job->box.left + cell_px * at.columns.first,
                    job->box.left + cell_px * (at.columns.last + 1) - 1,
                    job->box.top + cell_px * at.rows.first,
                    job->box.top + cell_px * (at.rows.last + 1) - 1);
    free(unfit);
    return true;
}

static bool judge(const struct solving *solving, const struct bitmask *part,
                  const struct fringe_quality *quality, struct warnings *warnings,
                  struct error *err)
{
    if (!(quality->fringes >= FEWEST_FRINGES))
        return error_set(err, ERR_NO_FRINGES,
                         "a single frame needs %d fringes across the part, and this has about "
                         "%.0f; tilt in 25 or more, or take a stack",
                         FEWEST_FRINGES, floor(quality->fringes));
    if (!(quality->misfit <= MOST_MISFIT))
        return error_set(err, ERR_NO_FRINGES,
                         "the frame is not smooth fringes: what is left is %.2g of the modulation; "
                         "check that there are fringes, and that each is several pixels wide",
                         quality->misfit);
    if (quality->stray > MOST_STRAY)
        return error_set(
            err, ERR_NO_FRINGES,
            "%.0f%% of the part strays from any smooth figure; give obscuration or a mask for what "
            "has no fringes, tilt until none are closed, or take a stack",
            100 * quality->stray);
    if (quality->fringes < ENOUGH_FRINGES)
        warning_add(warnings, WARN_FEW_FRINGES, "there are only %.0f fringes across the part",
                    floor(quality->fringes));
    else if (!doubt_wide_fringes(&solving->job, part, quality->fringes, warnings, err))
        return false;
    if (quality->unseen_rad > MOST_UNSEEN_RAD)
        warning_add(warnings, WARN_PHASE_LOST,
                    "the fringes show about %.0f thousandths of a fringe RMS of detail that is too "
                    "fine for the map, such as zones or ripple",
                    1e3 * quality->unseen_rad / (2 * M_PI));
    warning_add(warnings, WARN_DETAIL_UNSEEN, "the heights are smoothed over about %.0f pixels",
                quality->window_px);
    return doubt_unfit(solving, quality->misfit, warnings, err);
}

static bool draw(struct solving *solving, struct patch *image, struct error *err)
{
    struct single_frame *job = &solving->job;
    if (!image_alloc(solving->ws, job->stack.width, job->stack.height, image, err))
        return false;
    run_pass(solving, job->shown == SHOW_INTENSITY ? SINGLE_read : SINGLE_draw, *image);
    return true;
}

bool single_frame_solve(struct workspace *ws, const struct stack *frame, const struct bitmask *part,
                        enum fringe_view shown, struct patch *image, struct fringe_quality *quality,
                        struct warnings *warnings, struct error *err)
{
    struct solving solving = {ws, .job = {*frame, .shown = shown}};
    if (!ws->backend->phase->hold(ws, &solving.job.stack, err))
        return false;
    if (shown == SHOW_INTENSITY)
        return draw(&solving, image, err);
    if (!(solving.samples = ws->host.alloc(ws->host.context, sizeof *solving.samples, err)))
        return false;
    solving.samples->factor = NULL;
    bool ok = bin_counts(&solving, frame, part, err) && start_model(&solving, err) &&
              refine_model(&solving, err) && measure_quality(&solving, part, quality, err) &&
              judge(&solving, part, quality, warnings, err) && draw(&solving, image, err);
    free(solving.samples->factor);
    ws->host.free(ws->host.context, solving.samples);
    ws->image->free(ws, solving.job.stack.counts);
    ws->image->free(ws, solving.job.planes);
    image_free(ws, &solving.job.binned);
    return ok;
}
