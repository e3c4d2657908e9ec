/*
 * A first circle is that of the area with contrast. It is then moved, by ever smaller steps, to
 * where the counts vary most along it just inside, and least just outside. That ignores the rings
 * which diffraction draws around a rim, and most stray fringes.
 */
#include "optics/phase/rim.h"

#include "optics/map/islands.h"
#include "optics/map/morphology.h"
#include "optics/phase/levels.h"

#include <stdlib.h>

/* The contrast is taken at so many places along each side, from so many pixels around each. */
enum { LATTICE = 64, AROUND = 32 };
#define PATCH_SHARE 0.04    /* of the frame's shorter side, each way */
#define ENOUGH_CONTRAST 0.6 /* of the part's */

/* Counts are compared with those so many rays on. The centre and the radius move by up to so many
 * steps. */
enum { RAYS = 720, RAYS_APART = 3, MOST_STEPS = 6, RINGS_OUT = 15, RINGS = 2 * RINGS_OUT + 1 };
static const double steps_of_radius[] = {0.04, 0.012, 0.004, 0.001};

/* So far either side of the rim, as a share of the radius, the counts must vary so many times more
 * within. */
#define DROP_WITHIN 0.02
#define LEAST_DROP 1.5

/* The part is not round if, in over this share of its sectors, they vary as much beyond. */
enum { SECTORS = 24 };
#define MOST_SPILT 0.1

/* As faint as the fringes that are a doubt around a stack's mask. */
#define MOST_BEYOND 0.175
enum { RAYS_TOGETHER = 15, ARCS = 8 };

struct search {
    const struct stack *frame;
    float floor; /* added to the counts, to keep the noise of dark ones out of their logarithm */
    struct circle circle;
    struct place rays[RAYS];
    float gains[RAYS][RINGS], contrasts[LATTICE * LATTICE], sorted[LATTICE * LATTICE];
};

/* Interpolated, or NaN off the frame. */
static float count_near(const struct stack *frame, struct place at)
{
    if (!(at.column >= 0 && at.column < frame->width - 1 && at.row >= 0 &&
          at.row < frame->height - 1))
        return NAN;
    int left = (int)at.column, top = (int)at.row;
    float x = (float)(at.column - left), y = (float)(at.row - top), sum = 0;
    for (int i = 0; i < 4; i++)
        sum += (i / 2 ? y : 1 - y) * (i % 2 ? x : 1 - x) *
               count_at(frame, frame->type, 0, top + i / 2, left + i % 2);
    return fabsf(sum) <= 2 * frame->full_scale ? sum : NAN;
}

static struct place lattice_place(const struct stack *frame, int row, int column)
{
    return (struct place){(column + 0.5) * frame->width / LATTICE,
                          (row + 0.5) * frame->height / LATTICE};
}

static double patch_reach(const struct stack *frame)
{
    return PATCH_SHARE * min_int(frame->width, frame->height);
}

/* The differences between pixels in a patch; in logarithms, so that dim fringes count as much as
 * bright ones. */
static float contrast_at(const struct search *search, struct place centre)
{
    const struct stack *frame = search->frame;
    int reach = (int)ceil(patch_reach(frame) / 2), column = (int)centre.column,
        row = (int)centre.row;
    struct bounds patch = {
        span_overlap((struct span){column - reach, column + reach},
                     (struct span){0, frame->width - 1}),
        span_overlap((struct span){row - reach, row + reach}, (struct span){0, frame->height - 1})};
    float sum = 0, before = NAN;
    for (int i = 0; i < AROUND; i++) {
        struct position at = sample_place(patch, i);
        float own = logf(count_at(frame, frame->type, 0, at.row, at.column) + search->floor);
        sum += isfinite(own - before) ? fabsf(own - before) : 0;
        before = own;
    }
    return sum;
}

static bool mark_contrast(struct search *search, struct bitmask *marks)
{
    for (int i = 0; i < LATTICE * LATTICE; i++) {
        float count =
            count_near(search->frame, lattice_place(search->frame, i / LATTICE, i % LATTICE));
        search->sorted[i] = isnan(count) ? 0 : count;
    }
    search->floor = quantile_of(search->sorted, LATTICE * LATTICE, 0.998) / 10;
    for (int i = 0; i < LATTICE * LATTICE; i++)
        search->sorted[i] = search->contrasts[i] =
            contrast_at(search, lattice_place(search->frame, i / LATTICE, i % LATTICE));
    double least = ENOUGH_CONTRAST * pupil_level(search->sorted, LATTICE * LATTICE);
    for (int i = 0; i < LATTICE * LATTICE; i++)
        bitmask_fill(marks, i / LATTICE, (struct span){i % LATTICE, i % LATTICE},
                     search->contrasts[i] > least);
    bitmask_vote(marks, VOTE_MOST);
    return islands_keep(marks, ISLANDS_PIECES);
}

/* The disc with the same centre and the same second moment. */
static struct circle circle_like(const struct search *search, const struct bitmask *marks,
                                 double aspect)
{
    double count = (double)bitmask_count(marks), x = 0, y = 0, squares = 0;
    for (int i = 0; i < LATTICE * LATTICE; i++)
        if (bitmask_at(marks, i / LATTICE, i % LATTICE)) {
            struct place at = lattice_place(search->frame, i / LATTICE, i % LATTICE);
            x += at.column / count, y += at.row * aspect / count;
            squares += (at.column * at.column + at.row * at.row * aspect * aspect) / count;
        }
    return (struct circle){x, y / aspect, sqrt(2 * fmax(squares - x * x - y * y, 0)), aspect};
}

/* How the counts change along a ring at each ray, or NaN off the frame. */
static void change_along(const struct search *search, double radius, float changes[RAYS])
{
    const struct circle *circle = &search->circle;
    float ring[RAYS];
    for (int i = 0; i < RAYS; i++)
        ring[i] =
            count_near(search->frame,
                       (struct place){circle->cx + radius * search->rays[i].column,
                                      circle->cy + radius * search->rays[i].row / circle->aspect});
    for (int i = 0; i < RAYS; i++)
        changes[i] =
            ring[(i + RAYS_APART / 2 + 1) % RAYS] - ring[(i + RAYS - RAYS_APART / 2) % RAYS];
}

static void vary_along(const struct search *search, double radius, float changes[RAYS])
{
    change_along(search, radius, changes);
    for (int i = 0; i < RAYS; i++)
        changes[i] = fabsf(changes[i]);
}

/* A circle that is moved by a few steps crosses each ray at one of these rings. */
static void move_circle(struct search *search, double step)
{
    struct circle *circle = &search->circle, start = *circle;
    for (int ring = 0; ring < RINGS; ring++) {
        float inside[RAYS], outside[RAYS];
        double radius = circle->radius + (ring - RINGS_OUT) * step;
        vary_along(search, radius - step - 1, inside);
        vary_along(search, radius + step + 1, outside);
        for (int i = 0; i < RAYS; i++)
            search->gains[i][ring] = isfinite(inside[i] - outside[i]) ? inside[i] - outside[i] : 0;
    }
    float best = 0;
    for (int down = -MOST_STEPS; down <= MOST_STEPS; down++)
        for (int across = -MOST_STEPS; across <= MOST_STEPS; across++) {
            float sums[2 * MOST_STEPS + 1] = {0};
            for (int i = 0; i < RAYS; i++) {
                int first = (int)(RINGS_OUT - MOST_STEPS + 0.5 + across * search->rays[i].column +
                                  down * search->rays[i].row);
                for (int out = 0; out <= 2 * MOST_STEPS; out++)
                    sums[out] += search->gains[i][first + out];
            }
            for (int out = 0; out <= 2 * MOST_STEPS; out++)
                if (sums[out] > best) {
                    best = sums[out];
                    *circle = (struct circle){
                        start.cx + across * step, start.cy + down * step / start.aspect,
                        start.radius + (out - MOST_STEPS) * step, start.aspect};
                }
        }
}

static bool fringes_stop(const struct search *search)
{
    float inside[RAYS], outside[RAYS];
    double radius = search->circle.radius, within = 0, beyond = 0, sectors[SECTORS] = {0};
    int seen = 0, spilt = 0;
    vary_along(search, (1 - DROP_WITHIN) * radius - 1, inside);
    vary_along(search, (1 + DROP_WITHIN) * radius + 1, outside);
    for (int i = 0; i < RAYS; i++)
        if (isfinite(inside[i] - outside[i])) {
            within += inside[i], beyond += outside[i], seen++;
            sectors[i * SECTORS / RAYS] += outside[i] * SECTORS / RAYS;
        }
    for (int i = 0; i < SECTORS; i++)
        spilt += sectors[i] * seen * LEAST_DROP > within;
    return seen > RAYS / 2 && within > LEAST_DROP * beyond && spilt <= MOST_SPILT * SECTORS;
}

/* The changes that the fringes would give just beyond the circle, from three rings within: a
 * sinusoid's neighbours sum to a multiple of it. NaN off the frame. */
static void foretell(const struct search *search, double apart, float foretold[RAYS])
{
    float rings[3][RAYS];
    for (int ring = 0; ring < 3; ring++)
        change_along(search, search->circle.radius - (1 + 2 * ring) * apart, rings[ring]);
    for (int first = 0; first < RAYS; first += RAYS_TOGETHER) {
        float sums = 0, squares = 0;
        for (int i = first; i < first + RAYS_TOGETHER; i++) {
            sums += (rings[0][i] + rings[2][i]) * rings[1][i];
            squares += rings[1][i] * rings[1][i];
        }
        for (int i = first; i < first + RAYS_TOGETHER; i++)
            foretold[i] =
                isnan(sums) ? NAN : fmaxf(fminf(sums / squares, 2), -2) * rings[0][i] - rings[1][i];
    }
}

/* The edge of a coating or of a shadow is a circle too, but the fringes go on beyond it, as speckle
 * does not. A coating also shifts them, one way or the other along each arc. */
static void doubt_faint(const struct search *search, struct warnings *warnings)
{
    double apart = DROP_WITHIN * search->circle.radius + 1, shared = 0, shifted[ARCS] = {0},
           all_shifted = 0, squares = 0, slopes = 0;
    float foretold[RAYS], seen[RAYS];
    foretell(search, apart, foretold);
    change_along(search, search->circle.radius + apart, seen);
    for (int i = 0; i < RAYS; i++) {
        double slope = foretold[(i + 1) % RAYS] - foretold[(i + RAYS - 1) % RAYS];
        if (!isfinite(slope + foretold[i] + seen[i]))
            continue;
        shared += foretold[i] * seen[i], squares += foretold[i] * foretold[i];
        shifted[i * ARCS / RAYS] += slope * seen[i], slopes += slope * slope;
    }
    for (int arc = 0; arc < ARCS; arc++)
        all_shifted += fabs(shifted[arc]);
    double share = hypot(shared / squares, all_shifted / sqrt(squares * slopes));
    if (share > MOST_BEYOND)
        warning_add(warnings, WARN_FAINT_FRINGES,
                    "fringes go on beyond the circle that was found, at %.0f%% of their strength; "
                    "give the part's aperture",
                    100 * share);
}

static bool search_rim(struct search *search, struct bitmask *marks, double aspect,
                       struct error *err)
{
    for (int i = 0; i < RAYS; i++)
        search->rays[i] = (struct place){cos(2 * M_PI * i / RAYS), sin(2 * M_PI * i / RAYS)};
    if (!mark_contrast(search, marks))
        return error_no_memory(err);
    search->circle = circle_like(search, marks, aspect);
    double radius = search->circle.radius;
    for (size_t i = 0; i < COUNT_OF(steps_of_radius); i++)
        move_circle(search, steps_of_radius[i] * radius);
    return (radius > 0 && fringes_stop(search)) ||
           error_set(err, ERR_NO_FRINGES,
                     "there is no circle at which the fringes stop; tilt in 25 or more so that "
                     "they cross the rim, or give aperture=CX,CY,RADIUS, with a mask if the part "
                     "is not round");
}

bool rim_find(const struct stack *frame, double aspect, struct circle *circle,
              struct warnings *warnings, struct error *err)
{
    struct search *search = calloc(1, sizeof *search);
    struct bitmask *marks = bitmask_new(LATTICE, LATTICE);
    bool ok = (search && marks) || error_no_memory(err);
    if (ok) {
        search->frame = frame;
        ok = search_rim(search, marks, aspect, err);
        if (ok)
            doubt_faint(search, warnings);
        *circle = search->circle;
        circle->radius -= 0.5;
    }
    free(search);
    free(marks);
    return ok;
}
