#include "optics/pupil.h"

#include "optics/islands.h"

#include <stdlib.h>
#include <string.h>

/* Islands are strays when together they hold under 1% of the pixels, yet widen the circle by 2%. */
#define STRAY_SHARE 0.01
#define STRAY_WIDENING 1.02

bool pupil_spec_equal(const struct pupil_spec *a, const struct pupil_spec *b)
{
    return a->mask_serial == b->mask_serial && a->islands == b->islands && a->trim == b->trim &&
           a->aperture.kind == b->aperture.kind && a->aperture.cx == b->aperture.cx &&
           a->aperture.cy == b->aperture.cy && a->aperture.radius == b->aperture.radius &&
           a->clear_aperture == b->clear_aperture && a->obscuration == b->obscuration &&
           a->pixel_aspect == b->pixel_aspect;
}

/* Whether the mask's outline fills the circle so well that nothing can have widened it. */
static bool outline_fills(const struct bitmask *mask, const struct circle *circle)
{
    double area = 0;
    for (int row = 0; row < mask->height; row++) {
        struct span extent = bitmask_extent(mask, row);
        area += extent.last - extent.first + 1;
    }
    return area * STRAY_WIDENING * STRAY_WIDENING > circle_area(circle);
}

static void keep_ring(struct bitmask *mask, struct circle circle, double inner_radius)
{
    struct circle hole = circle;
    hole.radius = inner_radius - PUPIL_SLACK_PX;
    for (int row = 0; row < mask->height; row++) {
        struct span inside = pupil_span(circle, row, mask->width);
        bitmask_fill(mask, row, (struct span){0, inside.first - 1}, false);
        bitmask_fill(mask, row, (struct span){inside.last + 1, mask->width - 1}, false);
        bitmask_fill(mask, row, circle_span(&hole, row, mask->width), false);
    }
}

/* `body` is the pupil less its small islands, and is spoilt. False when memory runs out. */
static bool compare_with_body(const struct pupil *pupil, struct bitmask *body, size_t few,
                              struct warnings *warnings)
{
    size_t body_pixels = bitmask_count(body);
    if (body_pixels == 0 || body_pixels == pupil->pixels)
        return true;
    struct circle tight;
    if (!circle_enclosing(body, pupil->circle.aspect, &tight) || !islands_keep_largest(body))
        return false;
    bool one_piece = bitmask_count(body) == body_pixels;
    memcpy(body->words, pupil->mask->words, bitmask_bytes(body));
    keep_ring(body, tight, 0);
    size_t strays = pupil->pixels - bitmask_count(body);
    if (strays < few && pupil->circle.radius > STRAY_WIDENING * tight.radius)
        warning_add(warnings, WARN_STRAY_PIXELS,
                    "pixels apart from the rest (%zu of them) widen the circle from a radius of "
                    "%.1f to %.1f; leave them out with %strim or aperture=%.2f,%.2f,%.2f",
                    strays, tight.radius, pupil->circle.radius,
                    one_piece ? "islands=largest, " : "", tight.cx, tight.cy, tight.radius + 0.02);
    return true;
}

/* False when memory runs out. */
static bool warn_of_strays(const struct pupil *pupil, struct warnings *warnings)
{
    if (outline_fills(pupil->mask, &pupil->circle))
        return true;
    size_t few = (size_t)(STRAY_SHARE * (double)pupil->pixels) + 1;
    struct bitmask *body = bitmask_copy(pupil->mask);
    bool ok =
        body && islands_drop_smaller(body, few) && compare_with_body(pupil, body, few, warnings);
    free(body);
    return ok;
}

/* False when memory runs out. */
static bool place_circle(struct pupil *pupil, const struct pupil_spec *spec,
                         struct warnings *warnings)
{
    const struct aperture *given = &spec->aperture;
    if (given->kind == APERTURE_AUTO)
        return circle_enclosing(pupil->mask, spec->pixel_aspect, &pupil->circle) &&
               warn_of_strays(pupil, warnings);
    pupil->circle =
        given->kind == APERTURE_GIVEN
            ? (struct circle){given->cx, given->cy, given->radius, spec->pixel_aspect}
            : circle_inscribed(pupil->mask->width, pupil->mask->height, spec->pixel_aspect);
    return true;
}

static void find_first_pixel(struct pupil *pupil)
{
    for (int row = 0; row < pupil->mask->height; row++) {
        struct span extent = bitmask_extent(pupil->mask, row);
        if (extent.first <= extent.last) {
            pupil->first = (struct position){row, extent.first};
            return;
        }
    }
}

static bool apply_mask(struct bitmask *pixels, const struct bitmask *mask, struct error *err)
{
    if (mask->width != pixels->width || mask->height != pixels->height)
        return error_set(err, ERR_MASK_MISMATCH,
                         "the mask is %d x %d pixels, but the frame is %d x %d", mask->width,
                         mask->height, pixels->width, pixels->height);
    bitmask_intersect(pixels, mask);
    return bitmask_count(pixels) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "the mask excludes every valid pixel; zero means excluded");
}

bool pupil_find(struct pupil *pupil, const struct bitmask *valid, const struct pupil_spec *spec,
                struct warnings *warnings, struct error *err)
{
    *pupil = (struct pupil){.valid_pixels = bitmask_count(valid)};
    if (pupil->valid_pixels == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "the frame has no valid pixels: all %d x %d are marked as no data",
                         valid->width, valid->height);

    pupil->mask = bitmask_copy(valid);
    if (!pupil->mask)
        return error_no_memory(err);
    if (spec->mask && !apply_mask(pupil->mask, spec->mask, err))
        return false;
    if ((spec->islands == ISLANDS_LARGEST && !islands_keep_largest(pupil->mask)) ||
        !bitmask_trim(pupil->mask, spec->trim))
        return error_no_memory(err);
    pupil->pixels = bitmask_count(pupil->mask);
    if (pupil->pixels == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "trim=%d leaves none of the %zu valid pixels; trim less", spec->trim,
                         pupil->valid_pixels);

    if (!place_circle(pupil, spec, warnings))
        return error_no_memory(err);
    struct circle *circle = &pupil->circle;
    double inner_radius = circle->radius * spec->obscuration;
    circle->radius *= spec->clear_aperture;
    keep_ring(pupil->mask, *circle, inner_radius);
    pupil->pixels = bitmask_count(pupil->mask);
    if (pupil->pixels == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "no valid pixels lie between radii %g and %g of (%g, %g); check aperture, "
                         "clear_aperture and obscuration",
                         inner_radius, circle->radius, circle->cx, circle->cy);
    if (circle->radius < 1)
        return error_set(
            err, ERR_TOO_FEW_PIXELS,
            "the circle has a radius of %g pixels and holds %zu; it needs a radius of 1 "
            "or more",
            circle->radius, pupil->pixels);
    find_first_pixel(pupil);
    rim_sample(pupil->mask, &pupil->rim);
    return true;
}
