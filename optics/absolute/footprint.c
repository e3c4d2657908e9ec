#include "optics/absolute/footprint.h"

#include <stdlib.h>

/* As shares of the smallest outline's radius. */
#define LEAST_OVERLAP 0.5
#define FULL_OVERLAP 0.98

/* A rim that lacks less than this share of the circle's pixels is filled like any hole. */
#define SMOOTH_RIM 0.0005

/* What cuts deeper than this share of the radius is a hole, however it is joined to the rim. */
#define DEEPEST_RIM 0.1

static double median(double *values, int count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The largest radius about this centre that reaches no pixel outside the window. */
static double room_in(struct window window, const struct circle *circle)
{
    struct circle own = circle_within(*circle, window);
    return fmin(fmin(own.cx + 1, window.width - own.cx),
                fmin(own.cy + 1, window.height - own.cy) * own.aspect) -
           0.01;
}

bool common_circle(const struct footprint *footprints, int count, struct circle *circle,
                   struct warnings *warnings, struct error *err)
{
    double columns[SET_MAX_MAPS], rows[SET_MAX_MAPS];
    for (int i = 0; i < count; i++) {
        columns[i] = footprints[i].circle.cx;
        rows[i] = footprints[i].circle.cy;
    }
    *circle = (struct circle){median(columns, count), median(rows, count), INFINITY,
                              footprints[0].circle.aspect};
    double smallest = INFINITY, furthest = 0;
    int stray = 0;
    for (int i = 0; i < count; i++) {
        const struct circle *own = &footprints[i].circle;
        double apart = hypot(own->cx - circle->cx, (own->cy - circle->cy) * circle->aspect);
        if (apart > furthest)
            furthest = apart, stray = i;
        smallest = fmin(smallest, own->radius);
        circle->radius = fmin(circle->radius, own->radius - apart);
    }
    if (circle->radius < LEAST_OVERLAP * smallest)
        return error_set(
            err, ERR_NO_OVERLAP,
            "the maps do not overlap: the circle of measurement %d lies %.1f pixels "
            "from the others' centre, and the smallest radius is %.1f; measure them all "
            "in one place on the camera, and give offset_px for cropped arrays",
            stray + 1, furthest, smallest);
    if (circle->radius < FULL_OVERLAP * smallest)
        warning_add(warnings, WARN_CENTRES_DIFFER,
                    "the circle of measurement %d lies %.1f pixels from the others' centre; unless "
                    "the flat was turned about (%.2f, %.2f), give the true axis as aperture",
                    stray + 1, furthest, circle->cx, circle->cy);
    for (int i = 0; i < count; i++)
        circle->radius = fmin(circle->radius, room_in(footprints[i].grid.window, circle));
    return true;
}

bool circle_check_within(const struct circle *circle, struct window window, struct error *err)
{
    return (circle->radius >= 1 && circle->radius <= room_in(window, circle)) ||
           error_set(
               err, ERR_NO_OVERLAP,
               "the circle %.2f,%.2f,%.2f does not lie within the frame, which has columns %d "
               "to %d and rows %d to %d of the camera; give an aperture that does",
               circle->cx, circle->cy, circle->radius, window.left, window.left + window.width - 1,
               window.top, window.top + window.height - 1);
}

size_t circle_pixels(struct circle circle, struct window window)
{
    size_t count = 0;
    for (int row = 0; row < window.height; row++) {
        struct span span = pupil_span(circle_within(circle, window), row, window.width);
        count += span_length(span);
    }
    return count;
}

bool footprint_may_be_ragged(const struct footprint *footprint)
{
    return (double)footprint->pixels <
           (1 - SMOOTH_RIM) * (double)circle_pixels(footprint->circle, footprint->grid.window);
}

/* The pixels that have one of the mask's above, below, left and right of them. NULL on failure. */
static struct bitmask *hull_of(const struct bitmask *mask)
{
    struct bitmask *hull = bitmask_copy(mask);
    for (int word = 0; hull && word < mask->stride; word++) {
        uint64_t above = 0, below = 0;
        for (int row = 0; row < mask->height; row++)
            bitmask_row(hull, row)[word] = above |= bitmask_row(mask, row)[word];
        for (int row = mask->height - 1; row >= 0; row--)
            bitmask_row(hull, row)[word] &= below |= bitmask_row(mask, row)[word];
    }
    for (int row = 0; hull && row < mask->height; row++)
        bitmask_keep(hull, row, bitmask_extent(mask, row));
    return hull;
}

bool footprint_room(const struct bitmask *mask, struct circle circle, double *radius,
                    struct error *err)
{
    struct bitmask *hull = hull_of(mask);
    if (!hull)
        return error_no_memory(err);
    double nearest = circle.radius, outside = 0;
    for (int row = 0; row < mask->height; row++) {
        struct span span = pupil_span(circle, row, mask->width);
        for (int column = span.first; column <= span.last; column++)
            if (!bitmask_at(hull, row, column)) {
                nearest =
                    fmin(nearest, hypot(column - circle.cx, (row - circle.cy) * circle.aspect));
                outside++;
            }
    }
    free(hull);
    bool ragged =
        outside > SMOOTH_RIM * circle_area(&circle) && nearest > (1 - DEEPEST_RIM) * circle.radius;
    *radius = ragged ? nearest - 0.01 : circle.radius;
    return true;
}
