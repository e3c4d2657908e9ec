/*
 * What unwrapping does at one pixel, for both back ends; docs/fringes.md has the method.
 *
 * A phase here is a 16-bit integer, with 65536 to a fringe. The passes work on planes of 32-bit
 * words, most of which hold two such halves. A plane has a margin of zeros all round, so that a
 * pass reads its neighbours without looking at the frame's size.
 */
#pragma once

#include "optics/backend/turns.h"
#include "optics/map/patch.h"

#include <stdint.h>
#include <stdlib.h>

enum {
    TURN = 1 << 16,
    COST_BITS = 7,
    EDGE_COSTS = 1 << COST_BITS, /* every cost is below this */
    FULL_WEIGHT = EDGE_COSTS * EDGE_COSTS,
    SLOPE_REACH = 4, /* the slope is the mean over 9 x 9 pixels */
    GUIDE_REACH = 2, /* and the guide over 5 x 5 */
    PLANE_MARGIN = SLOPE_REACH,
    FREE_COST = 8, /* a cost up to this counts as none, so that a clean row stays one run */

};

struct unwrapping {
    struct frame wrapped; /* in the back end's memory */
    double fringe;        /* in its pixel values */
    int stride;           /* of the planes */
    /* Each pixel's phase, and FULL_WEIGHT if it has data. The forest follows this plane, so the
     * guide's phase later takes its place, with the costs across and down in the bits below the
     * weight. */
    uint32_t *phases;
    bool has_costs;
    const float *doubts;                /* for unwrap_weigh: an image of values from 0 to 1 */
    uint32_t *guide, *slopes, *scratch; /* while the guide is made */
    uint64_t *links;                    /* see link_to */
    struct patch unwrapped;
};

SHARED_INLINE size_t plane_words(const struct unwrapping *job)
{
    return (size_t)(job->wrapped.height + 2 * PLANE_MARGIN) * job->stride;
}

SHARED_INLINE int plane_index(const struct unwrapping *job, int row, int column)
{
    return (row + PLANE_MARGIN) * job->stride + column;
}

SHARED_INLINE uint32_t halves(int low, int high)
{
    return ((uint32_t)low & 0xFFFF) | (uint32_t)high << 16;
}

SHARED_INLINE int low_half(uint32_t word)
{
    return (int)(word & 0xFFFF);
}

SHARED_INLINE int high_half(uint32_t word)
{
    return (int)(word >> 16);
}

/* A difference of phases, taken the short way round. */
SHARED_INLINE int shortest(int difference)
{
    return ((difference + TURN / 2) & (TURN - 1)) - TURN / 2;
}

/* The whole turns that are gained in going the short way from one word's phase to another's. */
SHARED_INLINE int turns_between(uint32_t from, uint32_t to)
{
    int difference = low_half(to) - low_half(from);
    return (difference < -TURN / 2) - (difference >= TURN / 2);
}

SHARED_INLINE int phase_of(float x, float y)
{
    return (int)rounded(TURN * turn_of(x, y));
}

/* The pixel's phase with its whole fringes, of which it has few. 0 for no data. */
SHARED_INLINE int whole_phase(const struct unwrapping *job, float pixel)
{
    return (int)((pixel_has_data(pixel, job->wrapped.marker) ? pixel : 0) * (TURN / job->fringe));
}

/* The passes, in the order in which they run. Those from `steps` to `costs` make the guide. */

SHARED_INLINE void unwrap_quantise(const struct unwrapping *job, int row, int column)
{
    float pixel = frame_row(&job->wrapped, row)[column];
    job->phases[plane_index(job, row, column)] =
        halves(whole_phase(job, pixel), pixel_has_data(pixel, job->wrapped.marker) * FULL_WEIGHT);
}

/* The cosine and sine of the step between two pixels, as signed bytes; zeros unless both have data.
 */
SHARED_INLINE int step_phasor(uint32_t from, uint32_t to)
{
    float turns = (float)(low_half(to) - low_half(from)) / TURN,
          length = (high_half(from) & high_half(to)) ? 127.0F : 0.0F;
    return ((int)(length * turn_cosine(turns)) & 0xFF) | ((int)(length * turn_sine(turns)) & 0xFF)
                                                             << 8;
}

SHARED_INLINE void unwrap_steps(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    job->scratch[at] = halves(step_phasor(job->phases[at], job->phases[at + 1]),
                              step_phasor(job->phases[at], job->phases[at + job->stride]));
}

/* The sum of one signed byte of each word, along a line through *at. */
SHARED_INLINE float byte_sum(const uint32_t *at, ptrdiff_t step, int byte)
{
    int sum = 0;
    UNROLLED
    for (int i = -SLOPE_REACH; i <= SLOPE_REACH; i++)
        sum += (int)(at[i * step] << (24 - 8 * byte)) >> 24;
    return (float)sum;
}

SHARED_INLINE void unwrap_steps_along_row(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    uint32_t means = 0;
    UNROLLED
    for (int byte = 0; byte < 4; byte++)
        means |= ((uint32_t)(int)rounded(byte_sum(job->scratch + at, 1, byte) *
                                         (1.0F / (2 * SLOPE_REACH + 1))) &
                  0xFF)
                 << 8 * byte;
    job->guide[at] = means;
}

SHARED_INLINE void unwrap_slopes(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column), down = job->stride;
    const uint32_t *means = job->guide + at;
    job->slopes[at] = halves(phase_of(byte_sum(means, down, 0), byte_sum(means, down, 1)),
                             phase_of(byte_sum(means, down, 2), byte_sum(means, down, 3)));
}

/* The weighted mean of the phasors along a line, less their slope. Its length is its weight. */
SHARED_INLINE uint32_t mean_along(const uint32_t *at, ptrdiff_t step, int slope, uint32_t raw)
{
    float x = 0, y = 0;
    UNROLLED
    for (int i = -GUIDE_REACH; i <= GUIDE_REACH; i++) {
        float turns = (float)(low_half(at[i * step]) - i * slope) / TURN,
              weight = (float)high_half(at[i * step]);
        x += weight * turn_cosine(turns);
        y += weight * turn_sine(turns);
    }
    float length = sqrtf(x * x + y * y) * (1.0F / (2 * GUIDE_REACH + 1));
    return halves(phase_of(x, y), (int)(high_half(raw) ? length : 0));
}

SHARED_INLINE void unwrap_smooth_across(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    job->scratch[at] = mean_along(job->phases + at, 1, low_half(job->slopes[at]), job->phases[at]);
}

SHARED_INLINE void unwrap_smooth_down(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    job->guide[at] =
        mean_along(job->scratch + at, job->stride, high_half(job->slopes[at]), job->phases[at]);
}

/* A pixel is in doubt as the guide's phasor shortens, and as the guide leaves the data around it.
 */
SHARED_INLINE void unwrap_doubt(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column), apart = 0;
    UNROLLED
    for (int i = 0; i < 9; i++) {
        int near = at + (i / 3 - 1) * job->stride + i % 3 - 1;
        int distance = abs(shortest(low_half(job->phases[near]) - low_half(job->guide[near])));
        apart += high_half(job->phases[near]) ? distance : 0;
    }
    job->scratch[at] = (max_int(FULL_WEIGHT - high_half(job->guide[at]), 0) + apart) >> 6;
}

/* The doubt at both ends, and how far the guide's step is from the slope. */
SHARED_INLINE int cost_of(const struct unwrapping *job, int from, int to, int slope)
{
    int surprise = abs(shortest(low_half(job->guide[to]) - low_half(job->guide[from]) - slope));
    int cost = (((int)(job->scratch[from] + job->scratch[to]) + (surprise >> 5)) >> 5) - FREE_COST;
    return min_int(max_int(cost, 0), EDGE_COSTS - 1);
}

SHARED_INLINE uint32_t with_costs(uint32_t word, int phase, int across, int down)
{
    return halves(phase, high_half(word) ? FULL_WEIGHT | down << COST_BITS | across : 0);
}

SHARED_INLINE void unwrap_costs(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    job->phases[at] = with_costs(job->phases[at], low_half(job->guide[at]),
                                 cost_of(job, at, at + 1, low_half(job->slopes[at])),
                                 cost_of(job, at, at + job->stride, high_half(job->slopes[at])));
}

/* In place of a guide, for a phase whose doubts are known. */
SHARED_INLINE void unwrap_weigh(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    float doubt = job->doubts[(size_t)row * job->wrapped.width + column];
    int cost = (int)((doubt < 1 ? doubt : 1) * (EDGE_COSTS - 1));
    job->phases[at] = with_costs(job->phases[at], low_half(job->phases[at]), cost, cost);
}

/*
 * The forest. An edge joins a pixel to the one on its right, or below it. Edges are ordered by
 * their cost, then those across before those down, then by their pixel. No two are equal, so the
 * least spanning forest is unique, and each back end may find it in its own way.
 */

/* A pixel's parent in its tree, and its turns less its parent's. A root is its own parent. */
SHARED_INLINE uint64_t link_to(int parent, int turns)
{
    return (uint64_t)(uint32_t)turns << 32 | (uint32_t)parent;
}

SHARED_INLINE int link_parent(uint64_t link)
{
    return (int)(uint32_t)link;
}

SHARED_INLINE int link_turns(uint64_t link)
{
    return (int)(uint32_t)(link >> 32);
}

/* From a link and its parent's, the link to the grandparent. */
SHARED_INLINE uint64_t link_through(uint64_t own, uint64_t parents)
{
    return link_to(link_parent(parents), link_turns(own) + link_turns(parents));
}

/* Joins two trees, given the links from an edge's ends to their roots, and the turns along it.
 * Returns the later root's new link, so that a root is always its tree's first pixel. */
SHARED_INLINE uint64_t link_roots(uint64_t from, uint64_t to, int turns)
{
    int rise = link_turns(from) + turns - link_turns(to);
    return link_parent(from) < link_parent(to) ? link_to(link_parent(from), rise)
                                               : link_to(link_parent(to), -rise);
}

SHARED_INLINE int edge_end(const struct unwrapping *job, int at, bool down)
{
    return at + (down ? job->stride : 1);
}

SHARED_INLINE bool edge_exists(const struct unwrapping *job, int at, bool down)
{
    return high_half(job->phases[at] & job->phases[edge_end(job, at, down)]) & FULL_WEIGHT;
}

SHARED_INLINE int edge_cost(const struct unwrapping *job, int at, bool down)
{
    return high_half(job->phases[at]) >> down * COST_BITS & (EDGE_COSTS - 1);
}

SHARED_INLINE int edge_turns(const struct unwrapping *job, int at, bool down)
{
    return turns_between(job->phases[at], job->phases[edge_end(job, at, down)]);
}

/* Edges across that cost nothing come first and close no loop, so they are all in the forest. */
SHARED_INLINE bool continues_run(const struct unwrapping *job, int at)
{
    return edge_exists(job, at - 1, false) & (edge_cost(job, at - 1, false) == 0);
}

/* Adds whole fringes to the pixel, as many as bring it nearest to the unwrapped guide. */
SHARED_INLINE void unwrap_snap(const struct unwrapping *job, int row, int column)
{
    int at = plane_index(job, row, column);
    float pixel = frame_row(&job->wrapped, row)[column];
    int whole = whole_phase(job, pixel),
        turns = link_turns(job->links[at]) + turns_between(job->phases[at], whole) - (whole >> 16);
    patch_row(&job->unwrapped, row)[column] =
        high_half(job->phases[at]) ? (float)(pixel + turns * job->fringe) : NAN;
}

/* clang-format off */
#define UNWRAP_PASSES(X) \
    X(quantise) X(steps) X(steps_along_row) X(slopes) X(smooth_across) X(smooth_down) X(doubt) X(costs) X(weigh) X(snap)
/* clang-format on */

#define X(name) PASS_##name,
enum unwrap_pass { UNWRAP_PASSES(X) };
#undef X
