/*
 * Conjugate gradients on a set of flats (CGLS), which minimises |A x - maps|^2 + damping |x|^2.
 * Each back end runs these same functions over its own memory.
 *
 * The usual four passes of an iteration are folded into two. A p follows from A s by p's own
 * recurrence, and |p|^2 from |s|^2, since s is orthogonal to the last p.
 */
#pragma once

#include "optics/warp.h"

enum { SET_MAX_MAPS = 100, SET_MAX_FLATS = 16 };

/* One of the two flats that a map shows. */
struct sight {
    int flat;
    struct warp warp;
};

/* What the steps hand on to each other. */
struct descent_state {
    double damping;
    double carried, length;     /* beta and alpha */
    double gradient, direction; /* |s|^2 and |p|^2 */
    double misfit;              /* what is being minimised */
};

enum { DESCENT_TILE = 32 };

/* Its pointers are the back end's own. */
struct descent {
    struct extent loaded, extent; /* the second is of its own images, in whole tiles */
    int maps, flats;
    const struct sight *sights; /* two for each map */
    float *images; /* descent_images of them: at the start, NaN for maps and 0 for flats */
};

SHARED_INLINE struct descent descent_of(struct extent loaded, int maps, int flats)
{
    struct extent extent = {(int)round_up(loaded.width, DESCENT_TILE),
                            (int)round_up(loaded.height, DESCENT_TILE)};
    struct descent descent = {loaded, extent, maps, flats, NULL, NULL};
    return descent;
}

/*
 * Each step goes over every map or every flat, and sums some squares. q starts as the maps, and
 * stays NaN where they have no data.
 */
enum descent_step {
    STEP_MAPS,  /* q = A s + beta q */
    STEP_FLATS, /* p = s + beta p, then x += alpha p and s -= alpha (A'q + damping p) */
    STEP_END,   /* takes the damping out of the misfit */
};

/* From here, a step over the maps and one over the flats find the first misfit and gradient. */
SHARED_INLINE struct descent_state descent_start(double damping)
{
    struct descent_state state = {damping, 1, 0, 0, 0, NAN};
    return state;
}

SHARED_INLINE void descent_advance(struct descent_state *state, enum descent_step step,
                                   double squares)
{
    if (step == STEP_END) {
        state->misfit -= state->damping * squares;
    } else if (step == STEP_FLATS) {
        state->carried = state->gradient > 0 ? squares / state->gradient : 0;
        state->direction = squares + state->carried * state->carried * state->direction;
        state->gradient = squares;
    } else if (isnan(state->misfit)) {
        state->misfit = squares;
        state->length = -1;
    } else {
        state->length = state->gradient > 0
                            ? state->gradient / (squares + state->damping * state->direction)
                            : 0;
        state->misfit -= state->length * state->gradient;
    }
}

SHARED_INLINE int descent_images(int maps, int flats)
{
    return maps + 3 * flats;
}

SHARED_INLINE int descent_count(const struct descent *descent, enum descent_step step)
{
    return step == STEP_MAPS ? descent->maps : descent->flats;
}

SHARED_INLINE size_t descent_size(const struct descent *descent)
{
    return (size_t)descent->extent.width * descent->extent.height;
}

/* A map's q. */
SHARED_INLINE float *descent_map(const struct descent *descent, int map)
{
    return descent->images + descent_size(descent) * map;
}

/* A flat's x, with its p and s next. */
SHARED_INLINE float *descent_flat(const struct descent *descent, int flat)
{
    return descent_map(descent, descent->maps + 3 * flat);
}

/* The image that a step reads through a sight for this map or flat, or NULL. */
SHARED_INLINE const float *descent_source(const struct descent *descent, enum descent_step step,
                                          int which, int sight)
{
    int flat = descent->sights[sight].flat;
    if (step == STEP_MAPS)
        return sight / 2 == which ? descent_flat(descent, flat) + 2 * descent_size(descent) : NULL;
    return step == STEP_FLATS && flat == which ? descent_map(descent, sight / 2) : NULL;
}

/* What that image adds to a pixel's sum. */
SHARED_INLINE float descent_look(enum descent_step step, const struct warp *warp,
                                 struct image source, int column, int row)
{
    return step == STEP_MAPS ? warp_sample(warp, source, column, row)
                             : warp_gather(warp, source, column, row);
}

/* Only the tiles that meet the ellipse which touches the loaded images' edges are worked on. */
SHARED_INLINE bool descent_has_tile(const struct descent *descent, int left, int top)
{
    int width = descent->loaded.width, height = descent->loaded.height;
    long long across = max_int(max_int(2 * left - width, width - 2 * (left + DESCENT_TILE)), 0),
              down = max_int(max_int(2 * top - height, height - 2 * (top + DESCENT_TILE)), 0);
    return across * across * height * height + down * down * width * width <=
           (long long)width * width * height * height;
}

/* A map's q or a flat's x. */
SHARED_INLINE float *descent_target(const struct descent *descent, enum descent_step step,
                                    int which)
{
    return step == STEP_MAPS ? descent_map(descent, which) : descent_flat(descent, which);
}

/* A pixel's q, or its x, p and s. */
struct descent_pixel {
    float first, p, s;
};

SHARED_INLINE struct descent_pixel descent_fetch(enum descent_step step, const float *at,
                                                 size_t size)
{
    struct descent_pixel pixel = {*at, step == STEP_FLATS ? at[size] : 0,
                                  step == STEP_FLATS ? at[2 * size] : 0};
    return pixel;
}

/* Updates a pixel, given its sum over the sights. Returns the value whose square the step sums. */
SHARED_INLINE float descent_update(enum descent_step step, const struct descent_state *state,
                                   struct descent_pixel old, float sum, float *at, size_t size)
{
    float beta = (float)state->carried, alpha = (float)state->length;
    if (step == STEP_END)
        return old.first;
    if (step == STEP_MAPS)
        return zero_if_nan(*at = sum + beta * old.first);
    float p = at[size] = old.s + beta * old.p;
    *at = old.first + alpha * p;
    return at[2 * size] = old.s - alpha * (sum + (float)state->damping * p);
}
