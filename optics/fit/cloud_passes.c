/* The CPU back end, with passes that take each point for a row of one pixel. */
#include "optics/fit/cloud_passes.h"
#include "optics/cpu/cpu.h"

#include <string.h>

struct batch {
    size_t next; /* the first point that has not been looked at */
    int count;
    size_t points[HARMONICS_BATCH];
    struct chord chords[HARMONICS_BATCH];
    double t[HARMONICS_BATCH], heights[HARMONICS_BATCH];
};

/* The next points under args->mask. False when none are left, or the work is cancelled. */
static bool take_batch(struct backend_lane *lane, const struct pass_args *args, struct batch *batch)
{
    const struct backend *backend = cpu_lane_backend(lane);
    const struct circle *disc = &args->disc;
    struct frame frame = backend->fit.held(lane);
    for (batch->count = 0; batch->count < HARMONICS_BATCH && batch->next < backend->cloud.count;) {
        size_t point = batch->next++;
        if (!cloud_has(args->mask, point))
            continue;
        int i = batch->count++;
        struct place place = backend->cloud.places[point];
        double y = (disc->cy - place.row) / disc->radius;
        batch->points[i] = point;
        batch->chords[i] = (struct chord){y, sqrt((1 - y) * (1 + y))};
        batch->t[i] = (place.column - disc->cx) * chord_t_per_column(disc, batch->chords[i]);
        batch->heights[i] = (frame.pixels ? cloud_pixel(&frame, point) : 0) - (double)args->pivot;
    }
    return batch->count > 0 && !cancelled();
}

/* Writes value x T_k(t) for each point. */
static void chebyshev(const struct batch *batch, const double *values, int degree,
                      chebyshev_rows rows)
{
    for (int k = 0; k <= degree; k++)
        for (int i = 0; i < batch->count; i++)
            rows[k][i] = k == 0   ? (values ? values[i] : 1)
                         : k == 1 ? rows[0][i] * batch->t[i]
                                  : 2 * batch->t[i] * rows[k - 1][i] - rows[k - 2][i];
}

/* Of the heights if their extremes are wanted, and otherwise of the mask. */
static bool take_moments(struct backend_lane *lane, const struct pass_args *args, int degree,
                         double *moments, struct stats *heights, struct error *err)
{
    chebyshev_rows sums;
    struct stats found = {0};
    memset(moments, 0, harmonics_count(degree) * sizeof *moments);
    for (struct batch batch = {0}; take_batch(lane, args, &batch);) {
        chebyshev(&batch, heights ? batch.heights : NULL, degree, sums);
        harmonics_project(degree, batch.chords, batch.count, sums, moments);
        for (int i = 0; i < batch.count; i++)
            found = stats_join(found, (struct stats){batch.heights[i], batch.heights[i], 0});
    }
    if (heights)
        *heights = found;
    return cancel_check(err);
}

static bool mask_moments(struct backend_lane *lane, const struct pass_args *args, int degree,
                         double *moments, struct error *err)
{
    return take_moments(lane, args, degree, moments, NULL, err);
}

/* Writes weight x height - polynomial for each point. */
static void subtract(const struct batch *batch, double weight, const struct polynomial *polynomial,
                     double *left)
{
    chebyshev_rows series, along;
    harmonics_expand(polynomial->degree, batch->chords, batch->count, polynomial->coefficients,
                     series);
    chebyshev(batch, NULL, polynomial->degree, along);
    for (int i = 0; i < batch->count; i++) {
        left[i] = weight * batch->heights[i];
        for (int k = 0; k <= polynomial->degree; k++)
            left[i] -= series[k][i] * along[k][i];
    }
}

static bool deviations(struct backend_lane *lane, const struct pass_args *args,
                       const struct polynomial *polynomials, struct stats *stats, struct error *err)
{
    double left[HARMONICS_BATCH];
    memset(stats, 0, BACKEND_POLYNOMIALS * sizeof *stats);
    for (struct batch batch = {0}; take_batch(lane, args, &batch);)
        for (int which = 0; which < BACKEND_POLYNOMIALS; which++) {
            subtract(&batch, 1, &polynomials[which], left);
            for (int i = 0; i < batch.count; i++)
                stats[which] =
                    stats_join(stats[which], (struct stats){left[i], left[i], left[i] * left[i]});
        }
    return cancel_check(err);
}

static bool render(struct backend_lane *lane, const struct pass_args *args, double weight,
                   const struct polynomial *polynomial, float *map, struct error *err)
{
    double left[HARMONICS_BATCH];
    fill_pixels(map, (ptrdiff_t)args->mask->width * args->mask->height, NAN);
    for (struct batch batch = {0}; take_batch(lane, args, &batch);) {
        subtract(&batch, weight, polynomial, left);
        for (int i = 0; i < batch.count; i++)
            map[batch.points[i]] = (float)left[i];
    }
    return cancel_check(err);
}

/* Plans are told apart by their masks, which say nothing of the places, so none may be shared. */
struct workspace *cloud_workspace_new(struct cloud cloud, struct error *err)
{
    struct backend *backend = cpu_backend_new(SIMD_AUTO, 1, err);
    if (!backend)
        return NULL;
    backend->cloud = cloud;
    backend->has_single = false;
    backend->fit.mask_moments = mask_moments;
    backend->fit.height_moments = take_moments;
    backend->fit.deviations = deviations;
    backend->fit.render = render;
    struct cache *cache = cache_new(0);
    struct workspace *ws =
        cache || error_no_memory(err) ? workspace_new(backend, cache, err) : NULL;
    if (!ws) {
        cache_free(cache);
        backend->destroy(backend);
    }
    return ws;
}

void cloud_workspace_free(struct workspace *ws)
{
    if (!ws)
        return;
    struct workspace own = *ws;
    workspace_free(ws);
    cache_free(own.cache);
    own.backend->destroy(own.backend);
}
