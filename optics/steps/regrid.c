#include "optics/steps/regrid.h"

static const struct place UNMOVED = {0, 0};

enum { MOST_GROWTH = 64, SMALL_GRID = 1 << 22 };

static bool borrow_grid(const struct inspector *inspector, const char *option, double width,
                        double height, struct patch *image, struct error *err)
{
    if (!(fmax(width, height) <= FRAME_MAX_SIDE) || fmin(width, height) < FRAME_MIN_SIDE)
        return error_set(err, ERR_BAD_OPTION,
                         "%s would make the %d x %d frame %.6g x %.6g; a side can be from %d to %d",
                         option, inspector->state->extent.width, inspector->state->extent.height,
                         width, height, FRAME_MIN_SIDE, FRAME_MAX_SIDE);
    struct extent now = inspector->state->extent;
    if (width * height > MOST_GROWTH * (double)now.width * now.height &&
        width * height > SMALL_GRID)
        return error_set(
            err, ERR_BAD_OPTION,
            "%s would make the %d x %d frame %.0f x %.0f; it can have up to %d times the pixels",
            option, now.width, now.height, width, height, MOST_GROWTH);
    return image_borrow(&inspector->shop, (int)width, (int)height, image, err);
}

static void move_to(struct inspector *inspector, const struct patch *image, struct projection step)
{
    struct conditioned *state = inspector->state;
    image_give_back(&inspector->shop, &inspector->image);
    inspector->image = *image;
    state->extent = (struct extent){image->window.width, image->window.height};
    state->from_input = projection_then(state->from_input, step);
    state->regridded = true;
}

static bool project(struct inspector *inspector, const char *option, struct projection step,
                    struct place size, struct error *err)
{
    struct projection back;
    struct patch image;
    if (!projection_invert(&step, &back))
        return error_set(err, ERR_BAD_OPTION, "%s flattens the frame to a line", option);
    if (!borrow_grid(inspector, option, size.column, size.row, &image, err))
        return false;
    inspector->shop.ops->project(&inspector->shop, &inspector->image, &back, &image);
    move_to(inspector, &image, step);
    return true;
}

/* Rows run down, so this is counter-clockwise as seen. Quarter turns are exact. */
static struct projection rotation(double degrees)
{
    double cosine = cos(degrees * M_PI / 180), sine = sin(degrees * M_PI / 180);
    if (fmod(degrees, 90) == 0)
        cosine = round(cosine), sine = round(sine);
    return (struct projection){{{cosine, sine, 0}, {-sine, cosine, 0}, {0, 0, 1}}};
}

/* Where the frame's corners land. False if the horizon of a perspective crosses the frame. */
static bool find_reach(const struct projection *map, struct extent extent, struct place *low,
                       struct place *high)
{
    *low = (struct place){INFINITY, INFINITY}, *high = (struct place){-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        int column = corner % 2 * (extent.width - 1), row = corner / 2 * (extent.height - 1);
        if (!((map->m[2][0] * column + map->m[2][1] * row + map->m[2][2]) * map->m[2][2] > 0))
            return false;
        struct place at = projection_apply(map, column, row);
        *low = (struct place){fmin(low->column, at.column), fmin(low->row, at.row)};
        *high = (struct place){fmax(high->column, at.column), fmax(high->row, at.row)};
    }
    return true;
}

bool regrid_reshape(struct inspector *inspector, const struct reshaping *reshaping,
                    struct error *err)
{
    struct conditioned *state = inspector->state;
    const struct numbers *given = &reshaping->transform;
    bool squared = given->count > 0 || reshaping->rotate_deg != 0;
    struct projection step =
        projection_scaling(1, squared && !given->count ? state->aspect : 1, UNMOVED);
    for (int i = 0; i < given->count; i++)
        step.m[i / 3][i % 3] = given->values[i];
    step = projection_then(step,
                           projection_scaling(reshaping->flip & FLIP_LEFT_RIGHT ? -1 : 1,
                                              reshaping->flip & FLIP_TOP_BOTTOM ? -1 : 1, UNMOVED));
    step = projection_then(step, rotation(reshaping->rotate_deg));

    struct place low, high;
    if (!find_reach(&step, state->extent, &low, &high))
        return error_set(
            err, ERR_BAD_OPTION,
            "transform sends part of the frame to infinity; its last row must give one "
            "sign at every pixel");
    struct place shift = {-ceil(low.column - WARP_SNAP_PX), -ceil(low.row - WARP_SNAP_PX)},
                 size = {floor(high.column + WARP_SNAP_PX) + shift.column + 1,
                         floor(high.row + WARP_SNAP_PX) + shift.row + 1};
    state->aspect = squared ? 1 : state->aspect;
    return project(inspector, given->count ? "transform" : "rotate_deg",
                   projection_then(step, projection_scaling(1, 1, shift)), size, err);
}

/* The frame's outer edges stay where they are. */
static struct projection zoom(struct conditioned *state, double factor, struct circle *circle)
{
    struct projection step =
        projection_scaling(factor, factor, (struct place){(factor - 1) / 2, (factor - 1) / 2});
    for (int i = 0; i < 2; i++, circle = &state->whole) {
        struct place centre = projection_apply(&step, circle->cx, circle->cy);
        *circle =
            (struct circle){centre.column, centre.row, circle->radius * factor, circle->aspect};
    }
    state->pixel_mm /= factor;
    return step;
}

bool regrid_bin(struct inspector *inspector, int factor, struct circle *circle, struct error *err)
{
    struct extent binned = {inspector->state->extent.width / factor,
                            inspector->state->extent.height / factor};
    struct patch image;
    if (!borrow_grid(inspector, "bin", binned.width, binned.height, &image, err))
        return false;
    inspector->shop.ops->bin(&inspector->shop, &inspector->image, factor, &image);
    move_to(inspector, &image, zoom(inspector->state, 1.0 / factor, circle));
    return true;
}

bool regrid_resize(struct inspector *inspector, double factor, struct circle *circle,
                   struct error *err)
{
    struct extent extent = inspector->state->extent;
    return project(inspector, "resize", zoom(inspector->state, factor, circle),
                   (struct place){round(extent.width * factor), round(extent.height * factor)},
                   err);
}
