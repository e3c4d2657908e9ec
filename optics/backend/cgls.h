/*
 * Conjugate gradients on a set of flats (CGLS), which minimises |A x - maps|^2 + damping |x|^2.
 * Each back end runs these same functions over its own memory.
 *
 * The usual four passes of an iteration are folded into two. A p follows from A s by p's own
 * recurrence, and |p|^2 from |s|^2, since s is orthogonal to the last p.
 */
#pragma once

#include "optics/map/warp.h"

enum { SET_MAX_MAPS = 100, SET_MAX_FLATS = 16 };

/* One of the two flats that a map shows. */
struct flat_view {
    int flat;
    struct warp warp;
};

/* What the steps hand on to each other. */
struct cgls_state {
    double damping;
    double beta, alpha;         /* CG's weight of the last direction, and its step length */
    double gradient, direction; /* |s|^2 and |p|^2 */
    double misfit;              /* what is being minimised */
};

enum { CGLS_TILE = 32 };

/* The images of one solve. Its pointers are in the back end's memory. */
struct cgls {
    struct extent loaded, extent; /* the second is of its own images, in whole tiles */
    int maps, flats;
    const struct flat_view *flat_views; /* two for each map */
    float *images; /* cgls_images of them: at the start, NaN for maps and 0 for flats */
};

SHARED_INLINE struct cgls cgls_of(struct extent loaded, int maps, int flats)
{
    struct extent extent = {(int)round_up(loaded.width, CGLS_TILE),
                            (int)round_up(loaded.height, CGLS_TILE)};
    return (struct cgls){loaded, extent, maps, flats, NULL, NULL};
}

/*
 * Each step goes over every map or every flat, and sums some squares. q starts as the maps, and
 * stays NaN where they have no data.
 */
enum cgls_step {
    STEP_MAPS,  /* q = A s + beta q */
    STEP_FLATS, /* p = s + beta p, then x += alpha p and s -= alpha (A'q + damping p) */
    STEP_END,   /* takes the damping out of the misfit */
};

/* From here, a step over the maps and one over the flats find the first misfit and gradient. */
SHARED_INLINE struct cgls_state cgls_start(double damping)
{
    return (struct cgls_state){damping, 1, 0, 0, 0, NAN};
}

SHARED_INLINE void cgls_advance(struct cgls_state *state, enum cgls_step step, double squares)
{
    if (step == STEP_END) {
        state->misfit -= state->damping * squares;
    } else if (step == STEP_FLATS) {
        state->beta = state->gradient > 0 ? squares / state->gradient : 0;
        state->direction = squares + state->beta * state->beta * state->direction;
        state->gradient = squares;
    } else if (isnan(state->misfit)) {
        state->misfit = squares;
        state->alpha = -1;
    } else {
        state->alpha = state->gradient > 0
                           ? state->gradient / (squares + state->damping * state->direction)
                           : 0;
        state->misfit -= state->alpha * state->gradient;
    }
}

SHARED_INLINE int cgls_images(int maps, int flats)
{
    return maps + 3 * flats;
}

SHARED_INLINE int cgls_count(const struct cgls *cgls, enum cgls_step step)
{
    return step == STEP_MAPS ? cgls->maps : cgls->flats;
}

SHARED_INLINE size_t cgls_size(const struct cgls *cgls)
{
    return (size_t)cgls->extent.width * cgls->extent.height;
}

/* A map's q. */
SHARED_INLINE float *cgls_map(const struct cgls *cgls, int map)
{
    return cgls->images + cgls_size(cgls) * map;
}

/* A flat's x, with its p and s next. */
SHARED_INLINE float *cgls_flat(const struct cgls *cgls, int flat)
{
    return cgls_map(cgls, cgls->maps + 3 * flat);
}

/* The image that a step reads through a flat view for this map or flat, or NULL. */
SHARED_INLINE const float *cgls_source(const struct cgls *cgls, enum cgls_step step, int which,
                                       int view)
{
    int flat = cgls->flat_views[view].flat;
    if (step == STEP_MAPS)
        return view / 2 == which ? cgls_flat(cgls, flat) + 2 * cgls_size(cgls) : NULL;
    return step == STEP_FLATS && flat == which ? cgls_map(cgls, view / 2) : NULL;
}

/* What that image adds to a pixel's sum. */
SHARED_INLINE float cgls_sample(enum cgls_step step, const struct warp *warp, struct image source,
                                int column, int row)
{
    return step == STEP_MAPS ? warp_sample(warp, source, column, row)
                             : warp_gather(warp, source, column, row);
}

/* Only the tiles that meet the ellipse which touches the loaded images' edges are worked on. */
SHARED_INLINE bool cgls_has_tile(const struct cgls *cgls, int left, int top)
{
    int width = cgls->loaded.width, height = cgls->loaded.height;
    long long across = max_int(max_int(2 * left - width, width - 2 * (left + CGLS_TILE)), 0),
              down = max_int(max_int(2 * top - height, height - 2 * (top + CGLS_TILE)), 0);
    return across * across * height * height + down * down * width * width <=
           (long long)width * width * height * height;
}

/* A map's q or a flat's x. */
SHARED_INLINE float *cgls_target(const struct cgls *cgls, enum cgls_step step, int which)
{
    return step == STEP_MAPS ? cgls_map(cgls, which) : cgls_flat(cgls, which);
}

/* A pixel's q, or its x, p and s. */
struct cgls_pixel {
    float first, p, s;
};

SHARED_INLINE struct cgls_pixel cgls_fetch(enum cgls_step step, const float *at, size_t size)
{
    return (struct cgls_pixel){*at, step == STEP_FLATS ? at[size] : 0,
                               step == STEP_FLATS ? at[2 * size] : 0};
}

/* Updates a pixel, given its sum over the flat views. Returns the value whose square the step
 * sums. */
SHARED_INLINE float cgls_update(enum cgls_step step, const struct cgls_state *state,
                                struct cgls_pixel old, float sum, float *at, size_t size)
{
    float beta = (float)state->beta, alpha = (float)state->alpha;
    if (step == STEP_END)
        return old.first;
    if (step == STEP_MAPS)
        return zero_if_nan(*at = sum + beta * old.first);
    float p = at[size] = old.s + beta * old.p;
    *at = old.first + alpha * p;
    return at[2 * size] = old.s - alpha * (sum + (float)state->damping * p);
}
