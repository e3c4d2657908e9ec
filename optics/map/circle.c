#include "optics/map/circle.h"

#include <stdlib.h>

/* Keeps rounding from pushing out the many points of a digital disc that lie on one circle. */
#define ON_CIRCLE_PX 1e-9

enum { ROWS_ABREAST = 32 };

struct point {
    double x, y;
};

struct ball {
    struct point centre;
    double radius;
};

/* The extents of a whole number of ROWS_ABREAST rows. An empty one has a width of NaN. */
struct outline {
    int rows;
    double aspect;
    double *middles, *half_widths;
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

/* The smallest ball that holds some points and has another on its edge, by Welzl's method. */
static struct ball ball_through(struct point edge, const struct point *points, int count)
{
    struct ball ball = {edge, 0};
    for (int i = count - 1; i >= 0; i--) { /* the latest are the likeliest to bind */
        if (holds(ball, points[i]))
            continue;
        ball = through_two(edge, points[i]);
        for (int j = count - 1; j > i; j--)
            if (!holds(ball, points[j]))
                ball = through_three(edge, points[i], points[j]);
    }
    return ball;
}

/* The square of the distance to the farther end of a row, which is `dy` below. */
static double row_reach(const struct outline *outline, int row, double x, double dy)
{
    double dx = fabs(outline->middles[row] - x) + outline->half_widths[row];
    return dx * dx + dy * dy;
}

/* Always a corner of the convex hull. Each lane keeps its greatest reach, and one is retraced. */
static struct point farthest_of_rows(const void *shape, struct point from)
{
    const struct outline *outline = shape;
    double aspect = outline->aspect, most[ROWS_ABREAST], dy[ROWS_ABREAST];
    for (int i = 0; i < ROWS_ABREAST; i++) {
        most[i] = -1;
        dy[i] = i * aspect - from.y;
    }
    for (int first = 0; first < outline->rows; first += ROWS_ABREAST)
        for (int i = 0; i < ROWS_ABREAST; i++) {
            double reach = row_reach(outline, first + i, from.x, first * aspect + dy[i]);
            most[i] = reach > most[i] ? reach : most[i];
        }
    int lane = 0;
    for (int i = 1; i < ROWS_ABREAST; i++)
        lane = most[i] > most[lane] ? i : lane;
    for (int first = 0; first < outline->rows; first += ROWS_ABREAST) {
        int row = first + lane;
        if (row_reach(outline, row, from.x, first * aspect + dy[lane]) >= most[lane]) {
            double middle = outline->middles[row];
            return (struct point){middle + copysign(outline->half_widths[row], middle - from.x),
                                  row * aspect};
        }
    }
    return from;
}

/*
 * Takes in a shape's farthest point until none is outside, which needs about ten. The ball holds
 * all those taken, so none comes twice. `taken` has room for `most`.
 */
static struct ball smallest_ball(struct point (*farthest)(const void *shape, struct point from),
                                 const void *shape, struct point *taken, int most)
{
    struct ball ball = {taken[0] = farthest(shape, (struct point){0, 0}), 0};
    for (int count = 1;; count++) {
        struct point next = farthest(shape, ball.centre);
        if (holds(ball, next) || count == most)
            return (struct ball){ball.centre, distance(ball.centre, next)};
        ball = ball_through(next, taken, count);
        taken[count] = next;
    }
}

VECTORISED bool circle_enclosing_rows(const struct span *extents, int height, double aspect,
                                      struct circle *circle)
{
    int rows = (int)round_up(height, ROWS_ABREAST);
    double *middles = malloc(2 * sizeof *middles * rows);
    struct point *taken = malloc(2 * sizeof *taken * rows);
    bool ok = middles && taken;
    if (ok) {
        struct outline outline = {rows, aspect, middles, middles + rows};
        for (int row = 0; row < height; row++) {
            double first = extents[row].first, half = (extents[row].last - first) / 2;
            outline.middles[row] = first + half;
            outline.half_widths[row] = half >= 0 ? half : NAN;
        }
        for (int row = height; row < rows; row++)
            outline.middles[row] = outline.half_widths[row] = NAN;
        struct ball ball = smallest_ball(farthest_of_rows, &outline, taken, 2 * rows);
        *circle = (struct circle){ball.centre.x, ball.centre.y / aspect, ball.radius, aspect};
    }
    free(middles);
    free(taken);
    return ok;
}

struct place_list {
    const struct place *first, *end;
};

static struct point farthest_of_places(const void *shape, struct point from)
{
    const struct place_list *list = shape;
    struct point found = from;
    double most = 0;
    for (const struct place *place = list->first; place < list->end; place++) {
        struct point point = {place->column, place->row};
        if (distance(point, from) > most)
            most = distance(found = point, from);
    }
    return found;
}

struct circle circle_enclosing_places(const struct place *places, size_t count)
{
    struct point taken[256];
    struct ball ball = smallest_ball(
        farthest_of_places, &(struct place_list){places, places + count}, taken, COUNT_OF(taken));
    return (struct circle){ball.centre.x, ball.centre.y, ball.radius, 1};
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
