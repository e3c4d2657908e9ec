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
#define LARGEST_HOLE 0.05

struct outline {
    int count;
    double complex *at;
    double *off, *sorted; /* each point's distance from the shape */
    double median;
};

/* Half-way between the first or last pixel of each row and column, and the one beyond. The frame's
 * edge is no part of it. */
static void trace(const struct bitmask *part, double aspect, struct outline *outline)
{
    for (int row = 0; row < part->height; row++) {
        struct span span = bitmask_extent(part, row);
        if (span_length(span) > 0 && span.first > 0)
            outline->at[outline->count++] = CMPLX(span.first - 0.5, row * aspect);
        if (span_length(span) > 0 && span.last < part->width - 1)
            outline->at[outline->count++] = CMPLX(span.last + 0.5, row * aspect);
    }
    for (int step = 1; step >= -1; step -= 2)
        for (int word = 0; word < part->stride; word++) {
            uint64_t seen = 0;
            for (int i = 0, row = step > 0 ? 0 : part->height - 1; i < part->height;
                 i++, row += step) {
                for (uint64_t fresh = bitmask_row(part, row)[word] & ~seen; i > 0 && fresh;
                     fresh &= fresh - 1)
                    outline->at[outline->count++] =
                        CMPLX(64 * word + __builtin_ctzll(fresh), (row - 0.5 * step) * aspect);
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
        outline->off[i] = 0;
}

/* By least squares in |z|^2, which is linear in the centre. Returns the median distance. */
static double fit_circle(struct outline *outline, struct landmarks *found)
{
    *found = (struct landmarks){LANDMARKS_CENTRE, .count = 1};
    take_all(outline);
    for (int round = 0; round < ROUNDS; round++) {
        double complex mean = 0, squares = 0, cubes = 0;
        double count = 0, spread = 0;
        for (int i = 0; i < outline->count; i++)
            if (is_near(outline, i))
                mean += outline->at[i], count++;
        mean /= count;
        for (int i = 0; i < outline->count; i++) {
            double complex z = is_near(outline, i) ? outline->at[i] - mean : 0;
            spread += creal(z * conj(z)), squares += z * z, cubes += z * z * conj(z);
        }
        double complex centre = (cubes * spread - conj(cubes) * squares) /
                                (spread * spread - creal(squares * conj(squares)));
        found->at[0] = mean + centre;
        found->size[0] = sqrt(spread / count + creal(centre * conj(centre)));
        for (int i = 0; i < outline->count; i++)
            outline->off[i] = fabs(cabs(outline->at[i] - found->at[0]) - found->size[0]);
        take_median(outline);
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
    return CMPLX(own->reach + own->slope * along, along) * own->outward;
}

static bool fit_side(const struct outline *outline, const struct side sides[4], int k,
                     struct side *fitted)
{
    double complex back = conj(sides[k].outward);
    double from = cimag(corner_after(sides, k + 3) * back),
           to = cimag(corner_after(sides, k) * back), middle = (from + to) / 2;
    double count = 0, along = 0, out = 0, squares = 0, products = 0;
    for (int i = 0; i < outline->count; i++) {
        double complex z = outline->at[i] * back - I * middle;
        if (is_near(outline, i) && fabs(cimag(z)) < (0.5 - CHAMFER) * (to - from) &&
            nearest_side(sides, outline->at[i]) == k)
            count++, along += cimag(z), out += creal(z), squares += cimag(z) * cimag(z),
                products += cimag(z) * creal(z);
    }
    double slope = (count * products - along * out) / (count * squares - along * along);
    *fitted =
        (struct side){sides[k].outward, (out - slope * along) / count - slope * middle, slope};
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
        for (int i = 0; i < outline->count; i++)
            outline->off[i] = off_side(&sides[nearest_side(sides, outline->at[i])], outline->at[i]);
        take_median(outline);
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
    struct outline outline = {0, malloc(most * sizeof *outline.at), malloc(most * sizeof(double)),
                              malloc(most * sizeof(double)), 0};
    bool ok = (outline.at && outline.off && outline.sorted) || error_no_memory(err);
    if (ok)
        trace(part, aspect, &outline);
    ok = ok && (fit_shape(&outline, sqrt((double)bitmask_count(part) * aspect / M_PI), found) ||
                error_set(err, ERR_UNDETERMINED,
                          "its outline within the frame is neither round nor four-sided; align by "
                          "fiducials, or by the camera"));
    free(outline.at);
    free(outline.off);
    free(outline.sorted);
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

bool landmarks_of_holes(const struct bitmask *part, double aspect, struct landmarks *found,
                        struct error *err)
{
    struct bitmask *holes =
        islands_small_holes(part, (size_t)(LARGEST_HOLE * (double)bitmask_count(part)));
    struct islands islands = {0};
    int roots[MOST_LANDMARKS];
    bool ok = (holes && islands_label(holes, &islands)) || error_no_memory(err);
    *found = (struct landmarks){.kind = LANDMARKS_HOLES};
    for (int i = 0; ok && i < islands.count; i++)
        if (islands.runs[i].parent == i && islands.runs[i].pixels >= LEAST_HOLE_PIXELS)
            rank_hole(found, roots, i, islands.runs[i].pixels);
    for (int i = 0; ok && i < islands.count; i++) {
        const struct island_run *run = &islands.runs[i];
        for (int k = 0; k < found->count; k++)
            if (run->parent == roots[k])
                found->at[k] += CMPLX((run->first + run->last) / 2.0, run->row * aspect) *
                                (run->last + 1 - run->first) / found->size[k];
    }
    free(islands.runs);
    free(holes);
    return ok && (found->count >= LEAST_FIDUCIALS ||
                  error_set(err, ERR_UNDETERMINED,
                            "it has too few fiducials: %d of the %d that are needed, each a hole "
                            "of %d pixels or more",
                            found->count, LEAST_FIDUCIALS, LEAST_HOLE_PIXELS));
}
