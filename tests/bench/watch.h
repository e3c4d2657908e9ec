/* Stands between the engine and a back end, to see what a fit's result does not tell. */
#pragma once

#include "optics/backend/backend.h"

/* What the calling thread's passes have done. */
static _Thread_local struct {
    double passes_ms; /* in all; the rest of a fit by moments is the host's */
    double valid_mask_ms, sums_ms, rebuild_ms; /* the last of each, from its start to its result */
    double sums_prefetched;                    /* when, or 0 */
    bool rebuilt_in_single;                    /* the last time */
} watched;

static struct backend unwatched;

static inline bool timed(double start, bool ok)
{
    watched.passes_ms += monotonic_ms() - start;
    return ok;
}

static inline struct mask *watch_valid_mask(struct backend_lane *lane, bool *changed,
                                            struct error *err)
{
    double start = monotonic_ms();
    struct mask *valid = unwatched.fit.valid_mask(lane, changed, err);
    watched.valid_mask_ms = monotonic_ms() - start;
    return timed(start, valid) ? valid : NULL;
}

static inline bool watch_pixel(struct backend_lane *lane, struct position at, float *value,
                               struct error *err)
{
    double start = monotonic_ms();
    return timed(start, unwatched.fit.pixel(lane, at, value, err));
}

static inline bool watch_prefetch(struct backend_lane *lane, enum next_pass next,
                                  const struct pass_args *args, int degree, struct error *err)
{
    double start = monotonic_ms();
    if (next != NEXT_MASK_MOMENTS)
        watched.sums_prefetched = start;
    return timed(start, unwatched.fit.prefetch(lane, next, args, degree, err));
}

static inline bool watch_mask_moments(struct backend_lane *lane, const struct pass_args *args,
                                      int degree, double *moments, struct error *err)
{
    double start = monotonic_ms();
    return timed(start, unwatched.fit.mask_moments(lane, args, degree, moments, err));
}

static inline bool watch_height_moments(struct backend_lane *lane, const struct pass_args *args,
                                        int degree, double *moments, struct stats *heights,
                                        struct error *err)
{
    double start = monotonic_ms();
    bool ok = unwatched.fit.height_moments(lane, args, degree, moments, heights, err);
    watched.sums_ms = monotonic_ms() - (watched.sums_prefetched ? watched.sums_prefetched : start);
    watched.sums_prefetched = 0;
    return timed(start, ok);
}

static inline bool watch_deviations(struct backend_lane *lane, const struct pass_args *args,
                                    const struct polynomial *polynomials, struct stats *stats,
                                    struct error *err)
{
    double start = monotonic_ms();
    watched.rebuilt_in_single = args->single;
    bool ok = unwatched.fit.deviations(lane, args, polynomials, stats, err);
    watched.rebuild_ms = monotonic_ms() - start;
    return timed(start, ok);
}

/* One back end at most. */
static inline void watch(struct backend *backend)
{
    unwatched = *backend;
    backend->fit.valid_mask = watch_valid_mask;
    backend->fit.pixel = watch_pixel;
    backend->fit.prefetch = backend->fit.prefetch ? watch_prefetch : NULL;
    backend->fit.mask_moments = watch_mask_moments;
    backend->fit.height_moments = watch_height_moments;
    backend->fit.deviations = watch_deviations;
}
