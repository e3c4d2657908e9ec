/*
 * A circle, and four lines, are each fitted to the whole outline, less the points that lie far
 * off, such as a chip's. Corners are where the lines meet, so a chamfer does not move them.
 */
#include "optics/combine/landmarks.h"

#include "optics/map/islands.h"

#include <stdlib.h>

enum { ROUNDS = 8, LEAST_ON_A_SIDE = 8, LEAST_HOLE_PIXELS = 5 };

/* Half of the outline must lie within this much of its shape: in pixels, or as a share of the
 * radius. */
#define ROUGHEST_PX 0.6
#define ROUGHEST_SHARE 0.008

/* Of a side's length, this much at each end may be chamfer. */
#define CHAMFER 0.1

/* The least variance of an edge, in square pixels. */
#define SMOOTHEST 5e-4

#define LARGEST_HOLE 0.05

struct outline {
    int count;
    double complex *at, *steps; /* each lies anywhere within a step from one pixel to the next */
    double *rounding;           /* the variance that this gives it, across the shape */
    double *off, *sorted;       /* each point's distance from the shape */
    double median, roughness;   /* of those distances; and their variance, beyond the rounding */
};

static void add_point(struct outline *outline, double complex at, double complex step)
{
    outline->at[outline->count] = at;
    outline->steps[outline->count++] = step;
}

/* Half-way between the first or last pixel of each row and column, and the one beyond. The frame's
 * edge is no part of it. */
static void trace(const struct bitmask *part, double aspect, struct outline *outline)
{
    for (int row = 0; row < part->height; row++) {
        struct span span = bitmask_extent(part, row);
        if (span_length(span) > 0 && span.first > 0)
            add_point(outline, span.first - 0.5 + I * (row * aspect), 1);
        if (span_length(span) > 0 && span.last < part->width - 1)
            add_point(outline, span.last + 0.5 + I * (row * aspect), 1);
    }
    for (int step = 1; step >= -1; step -= 2)
        for (int word = 0; word < part->stride; word++) {
            uint64_t seen = 0;
            for (int i = 0, row = step > 0 ? 0 : part->height - 1; i < part->height;
                 i++, row += step) {
                for (uint64_t fresh = bitmask_row(part, row)[word] & ~seen; i > 0 && fresh;
                     fresh &= fresh - 1)
                    add_point(outline,
                              64 * word + __builtin_ctzll(fresh) +
                                  I * ((row - 0.5 * step) * aspect),
                              I * aspect);
                seen |= bitmask_row(part, row)[word];
            }
        }
}

static void take_median(struct outline *outline)
{
    for (int i = 0; i < outline->count; i++)
        outline->sorted[i] = isnan(outline->off[i]) ? INFINITY : outline->off[i];
    qsort(outline->sorted, outline->count, sizeof(double), compare_doubles);
    outline->median = outline->sorted[outline->count / 2];
}

static bool is_near(const struct outline *outline, int i)
{
    return outline->off[i] <= fmax(1, 2.5 * outline->median);
}

static void take_all(struct outline *outline)
{
    for (int i = 0; i < outline->count; i++)
        outline->off[i] = outline->rounding[i] = 0;
    outline->roughness = 1;
}

static double weight_of(const struct outline *outline, int i)
{
    return is_near(outline, i) / (outline->rounding[i] + outline->roughness);
}

/* A step along the shape leaves little doubt across it, so the points at which a sloping edge
 * changes its row or column are the best. */
static void place_point(struct outline *outline, int i, double off, double complex outward)
{
    outline->off[i] = fabs(off);
    outline->rounding[i] = pow(creal(outline->steps[i] * conj(outward)) / cabs(outward), 2) / 12;
}

/* Once the points have been placed. They count alike until the shape has settled. */
static void end_round(struct outline *outline, int round)
{
    double excess = 0, weights = 0;
    take_median(outline);
    outline->roughness = SMOOTHEST;
    for (int i = 0; i < outline->count; i++) {
        double weight = weight_of(outline, i);
        excess += weight * (outline->off[i] * outline->off[i] - outline->rounding[i]),
            weights += weight;
    }
    outline->roughness = round < ROUNDS / 2 ? 1 : fmax(excess / weights, SMOOTHEST);
}

/* By least squares in |z|^2, which is linear in the centre. Returns the median distance. */
static double fit_circle(struct outline *outline, struct landmarks *found)
{
    *found = (struct landmarks){LANDMARKS_CENTRE, .count = 1};
    take_all(outline);
    for (int round = 0; round < ROUNDS; round++) {
        double complex mean = 0, squares = 0, cubes = 0;
        double weights = 0, spread = 0;
        for (int i = 0; i < outline->count; i++)
            mean += weight_of(outline, i) * outline->at[i], weights += weight_of(outline, i);
        mean /= weights;
        for (int i = 0; i < outline->count; i++) {
            double complex z = outline->at[i] - mean, weighted = weight_of(outline, i) * z;
            spread += creal(weighted * conj(z)), squares += weighted * z,
                cubes += weighted * z * conj(z);
        }
        double complex centre = (cubes * spread - conj(cubes) * squares) /
                                (spread * spread - creal(squares * conj(squares)));
        found->at[0] = mean + centre;
        found->size[0] = sqrt(spread / weights + creal(centre * conj(centre)));
        for (int i = 0; i < outline->count; i++)
            place_point(outline, i, cabs(outline->at[i] - found->at[0]) - found->size[0],
                        outline->at[i] - found->at[0]);
        end_round(outline, round);
    }
    return outline->median;
}

/* Divided by `outward`, its points have the real part `reach` + `slope` x the imaginary. */
struct side {
    double complex outward;
    double reach, slope;
};

static double off_side(const struct side *side, double complex at)
{
    double complex z = at * conj(side->outward);
    return fabs(creal(z) - side->reach - side->slope * cimag(z));
}

/* The smallest rectangle around the outline, to a degree. */
static void bound(const struct outline *outline, struct side sides[4])
{
    double least = INFINITY;
    for (int degrees = 0; degrees < 90; degrees++) {
        struct side tried[4];
        for (int k = 0; k < 4; k++) {
            tried[k] = (struct side){cexp(I * M_PI * (degrees + 90 * k) / 180), -INFINITY, 0};
            for (int i = 0; i < outline->count; i++)
                tried[k].reach =
                    fmax(tried[k].reach, creal(outline->at[i] * conj(tried[k].outward)));
        }
        double area = (tried[0].reach + tried[2].reach) * (tried[1].reach + tried[3].reach);
        for (int k = 0; k < 4 && area < least; k++)
            sides[k] = tried[k];
        least = fmin(least, area);
    }
}

static int nearest_side(const struct side sides[4], double complex at)
{
    int nearest = 0;
    for (int k = 1; k < 4; k++)
        nearest = off_side(&sides[k], at) < off_side(&sides[nearest], at) ? k : nearest;
    return nearest;
}

static double complex corner_after(const struct side sides[4], int k)
{
    const struct side *own = &sides[k % 4], *next = &sides[(k + 1) % 4];
    double along = (next->reach - next->slope * own->reach) / (1 + next->slope * own->slope);
    return (own->reach + own->slope * along + I * along) * own->outward;
}

static bool fit_side(const struct outline *outline, const struct side sides[4], int k,
                     struct side *fitted)
{
    double complex back = conj(sides[k].outward);
    double from = cimag(corner_after(sides, k + 3) * back),
           to = cimag(corner_after(sides, k) * back), middle = (from + to) / 2;
    double weights = 0, along = 0, out = 0, squares = 0, products = 0;
    int count = 0;
    for (int i = 0; i < outline->count; i++) {
        double complex z = outline->at[i] * back - I * middle;
        if (!is_near(outline, i) || fabs(cimag(z)) >= (0.5 - CHAMFER) * (to - from) ||
            nearest_side(sides, outline->at[i]) != k)
            continue;
        double weight = weight_of(outline, i);
        weights += weight, along += weight * cimag(z), out += weight * creal(z);
        squares += weight * cimag(z) * cimag(z), products += weight * cimag(z) * creal(z);
        count++;
    }
    double slope = (weights * products - along * out) / (weights * squares - along * along);
    *fitted =
        (struct side){sides[k].outward, (out - slope * along) / weights - slope * middle, slope};
    return count >= LEAST_ON_A_SIDE && isfinite(slope);
}

/* Returns the median distance, which is infinite if a side is missing. */
static double fit_sides(struct outline *outline, struct landmarks *found)
{
    struct side sides[4] = {0}, fitted[4];
    bound(outline, sides);
    take_all(outline);
    for (int round = 0; round < ROUNDS; round++) {

        for (int k = 0; k < 4; k++)
            if (!fit_side(outline, sides, k, &fitted[k]))
                return INFINITY;
        for (int k = 0; k < 4; k++)
            sides[k] = fitted[k];
        for (int i = 0; i < outline->count; i++) {
            const struct side *side = &sides[nearest_side(sides, outline->at[i])];
            place_point(outline, i, off_side(side, outline->at[i]),
                        side->outward * (1 - I * side->slope));
        }
        end_round(outline, round);
    }
    *found = (struct landmarks){LANDMARKS_CORNERS, .count = 4};
    for (int k = 0; k < 4; k++)
        found->at[k] = corner_after(sides, k);
    return outline->median;
}

/* A short arc does not fix a centre, and a line fits a circle of any size. */
static bool fit_shape(struct outline *outline, double radius, struct landmarks *found)
{
    struct landmarks corners;
    if (outline->count < fmax(4 * radius, 4 * LEAST_ON_A_SIDE))
        return false;
    double off_circle = fit_circle(outline, found), off_sides = fit_sides(outline, &corners);
    if (!(found->size[0] < 2 * radius))
        off_circle = INFINITY;
    if (off_sides < off_circle)
        *found = corners;
    return fmin(off_circle, off_sides) <= fmax(ROUGHEST_PX, ROUGHEST_SHARE * radius);
}

bool landmarks_of_outline(const struct bitmask *part, double aspect, struct landmarks *found,
                          struct error *err)
{
    size_t most = 2 * ((size_t)part->width + part->height);
    struct outline outline = {0, malloc(2 * most * sizeof *outline.at),
                              .off = malloc(3 * most * sizeof(double))};
    bool ok = (outline.at && outline.off) || error_no_memory(err);
    if (ok) {
        outline.steps = outline.at + most;
        outline.sorted = outline.off + most;
        outline.rounding = outline.off + 2 * most;
        trace(part, aspect, &outline);
    }
    ok = ok && (fit_shape(&outline, sqrt((double)bitmask_count(part) * aspect / M_PI), found) ||
                error_set(err, ERR_UNDETERMINED,
                          "its outline within the frame is neither round nor four-sided; align by "
                          "fiducials, or by the camera"));
    free(outline.at);
    free(outline.off);
    return ok;
}

/* Puts a hole among the largest so far, if it is one of them. */
static void rank_hole(struct landmarks *found, int roots[MOST_LANDMARKS], int root, int pixels)
{
    int place = found->count;
    found->count = min_int(found->count + 1, MOST_LANDMARKS);
    for (; place > 0 && found->size[place - 1] < pixels; place--)
        if (place < MOST_LANDMARKS)
            found->size[place] = found->size[place - 1], roots[place] = roots[place - 1];
    if (place < MOST_LANDMARKS)
        found->size[place] = pixels, roots[place] = root;
}

/* Sets *centre, unless the mask is not round. False when memory runs out. */
static bool find_centre(const struct bitmask *mask, double aspect, double complex *centre,
                        struct error *err)
{
    struct landmarks outline;
    if (!landmarks_of_outline(mask, aspect, &outline, err))
        return err->code == ERR_UNDETERMINED;
    if (outline.kind == LANDMARKS_CENTRE)
        *centre = outline.at[0];
    return true;
}

/* The centre of its circle, or else of its area. `alone` is clear, and is left so. */
static bool locate_hole(const struct islands *islands, int root, struct bitmask *alone,
                        double aspect, double complex *at, struct error *err)
{
    *at = 0;
    for (const struct island_run *run = islands->runs + root; run < islands->runs + islands->count;
         run++)
        if (run->parent == root) {
            struct span span = {run->first, run->last};
            bitmask_fill(alone, run->row, span, true);
            *at += ((span.first + span.last) / 2.0 + I * (run->row * aspect)) * span_length(span) /
                   islands->runs[root].pixels;
        }
    bool ok = find_centre(alone, aspect, at, err);
    bitmask_subtract(alone, alone);
    return ok;
}

bool landmarks_of_holes(const struct bitmask *part, double aspect, struct landmarks *found,
                        struct error *err)
{
    struct bitmask *holes = islands_small_holes(
                       part, (size_t)(LARGEST_HOLE * (double)bitmask_count(part))),
                   *alone = bitmask_new(part->width, part->height);
    struct islands islands = {0};
    int roots[MOST_LANDMARKS] = {0};
    *found = (struct landmarks){LANDMARKS_HOLES, .centre = NAN};
    bool ok = ((holes && alone && islands_label(holes, &islands)) || error_no_memory(err)) &&
              find_centre(part, aspect, &found->centre, err);
    for (int i = 0; ok && i < islands.count; i++)
        if (islands.runs[i].parent == i && islands.runs[i].pixels >= LEAST_HOLE_PIXELS)
            rank_hole(found, roots, i, islands.runs[i].pixels);
    for (int i = 0; ok && i < found->count; i++)
        ok = locate_hole(&islands, roots[i], alone, aspect, &found->at[i], err);
    free(islands.runs);
    free(holes);
    free(alone);
    return ok && (found->count >= LEAST_FIDUCIALS ||
                  error_set(err, ERR_UNDETERMINED,
                            "it has too few fiducials: %d of the %d that are needed, each a hole "
                            "of %d pixels or more",
                            found->count, LEAST_FIDUCIALS, LEAST_HOLE_PIXELS));
}
