#include "optics/pupil.h"

#include "optics/islands.h"
#include "optics/morphology.h"

#include <stdlib.h>
#include <string.h>

/* Islands are strays when together they hold under 1% of the pixels, yet widen the circle by 2%. */
#define STRAY_SHARE 0.01
#define STRAY_WIDENING 1.02

static bool rectangles_equal(const struct rectangle *a, const struct rectangle *b)
{
    return a->kind == b->kind && a->cx == b->cx && a->cy == b->cy && a->width == b->width &&
           a->height == b->height;
}

struct pupil_spec pupil_spec_of_ring(struct circle circle, double obscuration)
{
    return (struct pupil_spec){.aperture = {APERTURE_GIVEN, circle.cx, circle.cy, circle.radius},
                               .clear_aperture = 1,
                               .obscuration = obscuration,
                               .pixel_aspect = circle.aspect};
}

bool pupil_spec_equal(const struct pupil_spec *a, const struct pupil_spec *b)
{
    return a->mask_serial == b->mask_serial && a->islands == b->islands && a->trim == b->trim &&
           a->close == b->close && a->open == b->open && a->dilate == b->dilate &&
           rectangles_equal(&a->rectangle, &b->rectangle) && a->aperture.kind == b->aperture.kind &&
           a->aperture.cx == b->aperture.cx && a->aperture.cy == b->aperture.cy &&
           a->aperture.radius == b->aperture.radius && a->clear_aperture == b->clear_aperture &&
           a->obscuration == b->obscuration && a->pixel_aspect == b->pixel_aspect;
}

/* Whether the mask's outline fills the circle so well that nothing can have widened it. */
static bool outline_fills(const struct pupil *pupil, const struct span *extents)
{
    long area = 0;
    for (int row = 0; row < pupil->mask->height; row++)
        area += span_length(extents[row]);
    return (double)area * STRAY_WIDENING * STRAY_WIDENING > circle_area(&pupil->circle);
}

static void keep_ring(struct bitmask *mask, struct circle circle, double inner_radius)
{
    struct circle hole = circle;
    hole.radius = inner_radius - PUPIL_SLACK_PX;
    for (int row = 0; row < mask->height; row++) {
        bitmask_keep(mask, row, pupil_span(circle, row, mask->width));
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

static size_t few_of(const struct bitmask *mask)
{
    return (size_t)(STRAY_SHARE * (double)bitmask_count(mask)) + 1;
}

/* The mask less its small islands. NULL when memory runs out. */
static struct bitmask *body_of(const struct bitmask *mask)
{
    struct bitmask *body = bitmask_copy(mask);
    if (body && islands_drop_smaller(body, few_of(mask)))
        return body;
    free(body);
    return NULL;
}

/* False when memory runs out. */
static bool warn_of_strays(const struct pupil *pupil, struct warnings *warnings)
{
    struct bitmask *body = body_of(pupil->mask);
    bool ok = body && compare_with_body(pupil, body, few_of(pupil->mask), warnings);
    free(body);
    return ok;
}

bool pupil_doubt_outline(const struct bitmask *mask, const struct circle *ring,
                         struct warnings *warnings, struct error *err)
{
    struct bitmask *body = body_of(mask);
    if (!body)
        return error_no_memory(err);
    size_t strays = bitmask_count(mask) - bitmask_count(body);
    bool moved = false;
    if (strays > 0 && strays < few_of(mask)) {
        struct bounds all = bitmask_bounds(mask), own = bitmask_bounds(body);
        moved = ring ? circle_hole_radius(ring, body) - circle_hole_radius(ring, mask) >
                           (STRAY_WIDENING - 1) * ring->radius
                     : span_length(all.columns) > STRAY_WIDENING * span_length(own.columns) ||
                           span_length(all.rows) > STRAY_WIDENING * span_length(own.rows);
    }
    if (moved)
        warning_add(warnings, WARN_STRAY_PIXELS,
                    "pixels apart from the rest (%zu of them) move the %s; leave them out with "
                    "islands=largest or open",
                    strays, ring ? "inner rim" : "rectangle");
    free(body);
    return true;
}

/* False when memory runs out. */
static bool place_circle(struct pupil *pupil, const struct pupil_spec *spec,
                         const struct span *extents, struct warnings *warnings)
{
    const struct aperture *given = &spec->aperture;
    if (given->kind == APERTURE_AUTO)
        return circle_enclosing_rows(extents, pupil->mask->height, spec->pixel_aspect,
                                     &pupil->circle) &&
               (outline_fills(pupil, extents) || warn_of_strays(pupil, warnings));
    pupil->circle =
        given->kind == APERTURE_GIVEN
            ? (struct circle){given->cx, given->cy, given->radius, spec->pixel_aspect}
            : circle_inscribed(pupil->mask->width, pupil->mask->height, spec->pixel_aspect);
    return true;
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

bool pupil_select(struct bitmask *pixels, const struct bitmask *valid,
                  const struct pupil_spec *spec, struct error *err)
{
    if (bitmask_count(valid) == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "the frame has no valid pixels: all %d x %d are marked as no data",
                         valid->width, valid->height);
    if (spec->mask && !apply_mask(pixels, spec->mask, err))
        return false;
    if (!bitmask_close(pixels, spec->close) || !bitmask_trim(pixels, spec->open) ||
        !bitmask_dilate(pixels, spec->open))
        return error_no_memory(err);
    if (spec->open > 0 && bitmask_count(pixels) == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "open=%d leaves none of the %zu valid pixels; open less, or close first",
                         spec->open, bitmask_count(valid));
    if ((spec->islands == ISLANDS_LARGEST && !islands_keep_largest(pixels)) ||
        !bitmask_dilate(pixels, spec->dilate) || !bitmask_trim(pixels, spec->trim))
        return error_no_memory(err);
    if (spec->close > 0 || spec->dilate > 0)
        bitmask_intersect(pixels, valid);
    return bitmask_count(pixels) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "trim=%d leaves none of the %zu valid pixels; trim less", spec->trim,
                     bitmask_count(valid));
}

/* What a rectangle keeps of one axis, on which the pixels reach over `bounds`. */
static struct span rectangle_span(enum rectangle_kind kind, double centre, double size,
                                  struct span bounds)
{
    centre = kind == RECTANGLE_GIVEN ? centre : (bounds.first + bounds.last) / 2.0;
    size *= kind == RECTANGLE_SHARE ? bounds.last - bounds.first : 1;
    double half = size / 2 + PUPIL_SLACK_PX;
    return (struct span){(int)fmin(fmax(ceil(centre - half), bounds.first), bounds.last + 1),
                         (int)fmax(fmin(floor(centre + half), bounds.last), bounds.first - 1)};
}

static bool keep_rectangle(struct bitmask *mask, const struct rectangle *given,
                           struct warnings *warnings, struct error *err)
{
    if (given->kind == RECTANGLE_NONE)
        return true;
    if (given->kind != RECTANGLE_GIVEN && !pupil_doubt_outline(mask, NULL, warnings, err))
        return false;
    struct bounds bounds = bitmask_bounds(mask);
    struct span columns = rectangle_span(given->kind, given->cx, given->width, bounds.columns),
                rows = rectangle_span(given->kind, given->cy, given->height, bounds.rows);
    if (given->kind != RECTANGLE_SHARE &&
        (given->width > span_length(columns) + 1 || given->height > span_length(rows) + 1))
        warning_add(
            warnings, WARN_PART_LEFT_OUT,
            "the clear rectangle is %.0f x %.0f pixels, and the data reach over only %d x %d of it",
            given->width, given->height, span_length(columns), span_length(rows));
    for (int row = 0; row < mask->height; row++) {
        bool within = row >= rows.first && row <= rows.last;
        bitmask_keep(mask, row, within ? columns : (struct span){0, -1});
    }
    return bitmask_count(mask) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "the clear rectangle holds no valid pixel; they lie in columns %d to %d and "
                     "rows %d to %d",
                     bounds.columns.first, bounds.columns.last, bounds.rows.first,
                     bounds.rows.last);
}

/* Whether any step comes before the circle. */
static bool selects(const struct pupil_spec *spec)
{
    return spec->mask || spec->close || spec->open || spec->islands != ISLANDS_ALL ||
           spec->dilate || spec->trim || spec->rectangle.kind != RECTANGLE_NONE;
}

/* A mask may be new in every frame, so it is copied and read again only if a step can change it. */
static bool find_with(struct pupil *pupil, const struct bitmask *valid,
                      const struct pupil_spec *spec, struct span *extents,
                      struct warnings *warnings, struct error *err)
{
    pupil->pixels = pupil->valid_pixels = bitmask_count(pupil->mask);
    if (selects(spec) || pupil->pixels == 0) {
        if (!bitmask_detach(&pupil->mask))
            return error_no_memory(err);
        if (!pupil_select(pupil->mask, valid, spec, err) ||
            !keep_rectangle(pupil->mask, &spec->rectangle, warnings, err))
            return false;
        pupil->pixels = bitmask_count(pupil->mask);
    }
    if (spec->aperture.kind == APERTURE_AUTO)
        pupil->bounds = bitmask_outline(pupil->mask, extents);
    if (!place_circle(pupil, spec, extents, warnings))
        return error_no_memory(err);
    struct circle *circle = &pupil->circle;
    double inner_radius = circle->radius * spec->obscuration;
    circle->radius *= spec->clear_aperture;
    if (spec->aperture.kind != APERTURE_AUTO || spec->clear_aperture < 1 ||
        inner_radius > PUPIL_SLACK_PX) {
        if (!bitmask_detach(&pupil->mask))
            return error_no_memory(err);
        keep_ring(pupil->mask, *circle, inner_radius);
        pupil->pixels = bitmask_count(pupil->mask);
        pupil->bounds = bitmask_outline(pupil->mask, extents);
    }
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
    rim_sample(pupil->mask, extents, pupil->bounds, &pupil->rim);
    pupil->mask->twin = pupil->pixels < pupil->valid_pixels ? 0
                        : valid->twin                       ? valid->twin
                                                            : valid->serial;
    return true;
}

bool pupil_find(struct pupil *pupil, const struct bitmask *valid, const struct pupil_spec *spec,
                struct warnings *warnings, struct error *err)
{
    *pupil = (struct pupil){.mask = bitmask_view(valid)};
    struct span *extents = malloc(valid->height * sizeof *extents);
    bool ok = pupil->mask && extents ? find_with(pupil, valid, spec, extents, warnings, err)
                                     : error_no_memory(err);
    free(extents);
    return ok;
}
