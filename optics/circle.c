#include "optics/circle.h"

#include "optics/random.h"

#include <stdlib.h>

/* Keeps rounding from pushing out the many points of a digital disc that lie on one circle. */
#define ON_CIRCLE_PX 1e-9

enum { NEARBY_ROWS = 8, NO_REACH = -(1 << 29) };

struct point {
    double x, y;
};

struct ball {
    struct point centre;
    double radius;
};

struct circle circle_inscribed(int width, int height, double aspect)
{
    double cx = (width - 1) / 2.0, cy = (height - 1) / 2.0;
    return (struct circle){cx, cy, fmin(cx, cy * aspect), aspect};
}

static double cross(struct point origin, struct point a, struct point b)
{
    return (a.x - origin.x) * (b.y - origin.y) - (a.y - origin.y) * (b.x - origin.x);
}

/*
 * Flags the rows that may hold a corner of the hull: those that reach farther than the mean of
 * any two at equal distances nearby. On a ragged rim, this spares most branches that the processor
 * cannot predict. `reach` has NEARBY_ROWS more on each side.
 */
VECTORISED static void flag_outstanding(const int *reach, int height, int *restrict flags)
{
    for (int i = 0; i < height; i++) {
        int most = 2 * NO_REACH;
#pragma GCC unroll NEARBY_ROWS
        for (int apart = 1; apart <= NEARBY_ROWS; apart++)
            most = max_int(most, reach[i - apart] + reach[i + apart]);
        flags[i] = 2 * reach[i] > most;
    }
}

/*
 * One side of the convex hull, by Andrew's monotone chain. Whole numbers keep it exact. `work` has
 * room for twice the rows, and those nearby.
 */
static int hull_side(const struct span *extents, int height, bool right, int *work,
                     struct point *side)
{
    int *reach = work + NEARBY_ROWS, *flags = reach + height + NEARBY_ROWS, count = 0;
    for (int i = 1; i <= NEARBY_ROWS; i++)
        reach[-i] = reach[height - 1 + i] = NO_REACH;
    for (int row = 0; row < height; row++) {
        struct span extent = extents[row];
        reach[row] = extent.first > extent.last ? NO_REACH : right ? extent.last : -extent.first;
    }
    flag_outstanding(reach, height, flags);
    for (int i = 0; i < height; i++) {
        int row = right ? i : height - 1 - i;
        if (!flags[row])
            continue;
        struct point next = {right ? reach[row] : -reach[row], row};
        while (count >= 2 && cross(side[count - 2], side[count - 1], next) <= 0)
            count--;
        side[count++] = next;
    }
    return count;
}

static double distance(struct point a, struct point b)
{
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static bool holds(struct ball ball, struct point point)
{
    double dx = point.x - ball.centre.x, dy = point.y - ball.centre.y,
           reach = ball.radius + ON_CIRCLE_PX;
    return dx * dx + dy * dy <= reach * reach;
}

static struct ball through_two(struct point a, struct point b)
{
    return (struct ball){{(a.x + b.x) / 2, (a.y + b.y) / 2}, distance(a, b) / 2};
}

/* No three corners of a hull lie on a line, so the divisor is never zero. */
static struct ball through_three(struct point a, struct point b, struct point c)
{
    double bx = b.x - a.x, by = b.y - a.y, cx = c.x - a.x, cy = c.y - a.y;
    double b2 = bx * bx + by * by, c2 = cx * cx + cy * cy, divisor = 2 * cross(a, b, c);
    struct point centre = {a.x + (cy * b2 - by * c2) / divisor,
                           a.y + (bx * c2 - cx * b2) / divisor};
    return (struct ball){centre, distance(centre, a)};
}

/* Welzl's algorithm. A shuffle makes it linear; a fixed seed makes it repeatable. */
static struct ball smallest_ball(struct point *points, int count)
{
    uint64_t seed = 0;
    for (int i = count - 1; i > 0; i--) {
        int j = (int)(random_next(&seed) % (i + 1));
        struct point swapped = points[i];
        points[i] = points[j];
        points[j] = swapped;
    }
    struct ball ball = {count > 0 ? points[0] : (struct point){0, 0}, 0};
    for (int i = 1; i < count; i++) {
        if (holds(ball, points[i]))
            continue;
        ball = (struct ball){points[i], 0};
        for (int j = 0; j < i; j++) {
            if (holds(ball, points[j]))
                continue;
            ball = through_two(points[i], points[j]);
            for (int k = 0; k < j; k++)
                if (!holds(ball, points[k]))
                    ball = through_three(points[i], points[j], points[k]);
        }
    }
    for (int i = 0; i < count; i++)
        ball.radius = fmax(ball.radius, distance(ball.centre, points[i]));
    return ball;
}

bool circle_enclosing_rows(const struct span *extents, int height, double aspect,
                           struct circle *circle)
{
    struct point *hull = malloc(2 * sizeof *hull * height);
    int *work = malloc(2 * sizeof *work * (height + NEARBY_ROWS));
    bool ok = hull && work;
    if (ok) {
        int count = hull_side(extents, height, true, work, hull);
        count += hull_side(extents, height, false, work, hull + count);
        for (int i = 0; i < count; i++)
            hull[i].y *= aspect;
        struct ball ball = smallest_ball(hull, count);
        *circle = (struct circle){ball.centre.x, ball.centre.y / aspect, ball.radius, aspect};
    }
    free(hull);
    free(work);
    return ok;
}

bool circle_enclosing(const struct bitmask *mask, double aspect, struct circle *circle)
{
    struct span *extents = malloc(mask->height * sizeof *extents);
    if (extents)
        bitmask_outline(mask, extents);
    bool ok = extents && circle_enclosing_rows(extents, mask->height, aspect, circle);
    free(extents);
    return ok;
}

double circle_hole_radius(const struct circle *circle, const struct bitmask *mask)
{
    double nearest = INFINITY;
    int middle = (int)fmin(fmax(circle->cy, 0), mask->height - 1);
    for (int i = 0; i < mask->height; i++) {
        int row = (middle + i) % mask->height; /* the nearest first, which rules out most others */
        double dy = (row - circle->cy) * circle->aspect;
        if (fabs(dy) >= nearest)
            continue;
        for (struct span run = bitmask_next_run(mask, row, 0); run.first <= run.last;
             run = bitmask_next_run(mask, row, run.last + 1)) {
            double dx = fmin(fmax(round(circle->cx), run.first), run.last) - circle->cx;
            nearest = fmin(nearest, sqrt(dx * dx + dy * dy));
        }
    }
    return nearest < fmax(circle->aspect, 1) ? 0 : nearest;
}
