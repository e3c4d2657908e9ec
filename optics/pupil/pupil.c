#include "optics/pupil/pupil.h"

#include "optics/pupil/outline_doubts.h"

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
    return a->mask_serial == b->mask_serial && a->mask_shift.columns == b->mask_shift.columns &&
           a->mask_shift.rows == b->mask_shift.rows && a->islands == b->islands &&
           a->trim == b->trim && a->close == b->close && a->open == b->open &&
           a->dilate == b->dilate && rectangles_equal(&a->rectangle, &b->rectangle) &&
           a->aperture.kind == b->aperture.kind && a->aperture.cx == b->aperture.cx &&
           a->aperture.cy == b->aperture.cy && a->aperture.radius == b->aperture.radius &&
           a->clear_aperture == b->clear_aperture && a->clear_radius == b->clear_radius &&
           a->obscuration == b->obscuration && a->pixel_aspect == b->pixel_aspect &&
           a->doubts_outline == b->doubts_outline && a->shares_after_trim == b->shares_after_trim &&
           a->losses.hash == b->losses.hash && a->losses.margin == b->losses.margin &&
           a->losses.trim == b->losses.trim;
}

/* What one pupil_find works with. */
struct search {
    const struct workspace *ws;
    struct pupil *pupil;
    const struct pupil_spec *spec;
    const struct selection *selection;
    struct mask *untrimmed; /* the part's pixels, if shares are of more than the pupil's */
    struct region region;
    struct warnings *warnings;
};

static bool keep_region(const struct search *search, struct error *err)
{
    struct mask **mask = &search->pupil->mask;
    return mask_keep(search->ws, mask, &search->region, err) &&
           mask_measure(search->ws, *mask, err);
}

/* What a rectangle keeps of one axis, on which the part reaches over `bounds`. */
static struct span rectangle_span(enum rectangle_kind kind, double centre, double size,
                                  struct span bounds)
{
    centre = kind == RECTANGLE_GIVEN ? centre : (bounds.first + bounds.last) / 2.0;
    size *= kind == RECTANGLE_SHARE ? bounds.last - bounds.first : 1;
    double half = fmin(size / 2, APERTURE_MAX_PX) + PUPIL_SLACK_PX;
    return (struct span){(int)ceil(centre - half), (int)floor(centre + half)};
}

static bool keep_rectangle(struct search *search, struct error *err)
{
    const struct rectangle *given = &search->spec->rectangle;
    struct pupil *pupil = search->pupil;
    struct region *region = &search->region;
    if (given->kind == RECTANGLE_NONE)
        return true;
    struct mask *whole = search->untrimmed ? search->untrimmed : pupil->mask;
    if (given->kind != RECTANGLE_GIVEN && search->spec->doubts_outline &&
        !doubt_stray_bounds(search->ws, whole, NULL, search->warnings, err))
        return false;
    struct bounds bounds = whole->bounds;
    region->has_box = true;
    region->box =
        (struct bounds){rectangle_span(given->kind, given->cx, given->width, bounds.columns),
                        rectangle_span(given->kind, given->cy, given->height, bounds.rows)};
    if (!keep_region(search, err))
        return false;
    return pupil->mask->pixels > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "the clear rectangle holds no valid pixel; they lie in columns %d to %d and "
                     "rows %d to %d",
                     bounds.columns.first, bounds.columns.last, bounds.rows.first,
                     bounds.rows.last);
}

/* The circle around what the part has within any rectangle. */
static bool enclose_untrimmed(const struct search *search, struct circle *circle, struct error *err)
{
    struct extent size = mask_size(search->untrimmed);
    struct span extents[FRAME_MAX_SIDE];
    for (int row = 0; row < size.height; row++)
        extents[row] = span_overlap(search->untrimmed->extents[row],
                                    region_span(&search->region, row, size.width));
    return circle_enclosing_rows(extents, size.height, search->spec->pixel_aspect, circle) ||
           error_no_memory(err);
}

/* Finds the unscaled circle, and pupil->whole. */
static bool place_circle(struct search *search, struct error *err)
{
    const struct pupil_spec *spec = search->spec;
    const struct aperture *given = &spec->aperture;
    struct pupil *pupil = search->pupil;
    int width = pupil->mask->bits.width, height = pupil->mask->bits.height;
    if (given->kind != APERTURE_AUTO) {
        pupil->whole = pupil->circle =
            given->kind == APERTURE_GIVEN
                ? (struct circle){given->cx, given->cy, given->radius, spec->pixel_aspect}
                : circle_inscribed(width, height, spec->pixel_aspect);
        return true;
    }
    bool of_whole = search->untrimmed && pupil_spec_has_clear_circle(spec);
    if ((search->untrimmed && !enclose_untrimmed(search, &pupil->whole, err)) ||
        (!of_whole && !mask_enclosing_circle(pupil->mask, spec->pixel_aspect, &pupil->circle, err)))
        return false;
    if (of_whole)
        pupil->circle = pupil->whole;
    if (!search->untrimmed)
        pupil->whole = pupil->circle;
    return !spec->doubts_outline || search->region.has_box ||
           search->selection->islands.in_specks <= search->selection->islands.dropped ||
           doubt_stray_circle(search->ws, of_whole ? search->untrimmed : pupil->mask,
                              &pupil->circle, search->warnings, err);
}

double pupil_take_shares(struct pupil *pupil, const struct pupil_spec *spec)
{
    struct circle *circle = &pupil->circle;
    double inner_radius = circle->radius * spec->obscuration;
    pupil->inner_share = spec->clear_radius > 0 ? inner_radius / spec->clear_radius
                                                : spec->obscuration / spec->clear_aperture;
    circle->radius =
        spec->clear_radius > 0 ? spec->clear_radius : circle->radius * spec->clear_aperture;
    return inner_radius;
}

static bool keep_ring(struct search *search, struct error *err)
{
    const struct pupil_spec *spec = search->spec;
    struct pupil *pupil = search->pupil;
    struct region *region = &search->region;
    const struct circle *circle = &pupil->circle;
    double inner_radius = pupil_take_shares(pupil, spec);
    region->has_circle = spec->aperture.kind != APERTURE_AUTO || pupil_spec_has_clear_circle(spec);
    region->circle = *circle;
    region->inner_radius = inner_radius;
    if (!keep_region(search, err))
        return false;
    if ((pupil->pixels = pupil->mask->pixels) == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "no valid pixels lie between radii %g and %g of (%g, %g); check aperture, "
                         "clear_aperture and obscuration",
                         inner_radius, circle->radius, circle->cx, circle->cy);
    pupil->coverage = (double)pupil->pixels / circle_area(circle);
    pupil->bounds = pupil->mask->bounds;
    int top = pupil->bounds.rows.first;
    pupil->first = (struct position){top, pupil->mask->extents[top].first};
    return circle->radius >= 1 ||
           error_set(err, ERR_TOO_FEW_PIXELS,
                     "the circle has a radius of %g pixels and holds %zu; it needs a radius of 1 "
                     "or more",
                     circle->radius, pupil->pixels);
}

static bool doubt_outline(const struct search *search, struct mask *valid, struct error *err)
{
    const struct workspace *ws = search->ws;
    struct pupil *pupil = search->pupil;
    const struct pupil_spec *spec = search->spec;
    const struct selection *selection = search->selection;
    if (!doubt_part(ws, selection, spec, &search->region, search->warnings, err))
        return false;
    pupil->pieces = selection->islands.pieces;
    pupil->trimmed_within =
        (pupil_spec_has_clear_circle(spec) || search->region.has_box) &&
        doubt_trimmed_rim(selection, spec, &search->region, pupil->mask->extents, search->warnings);
    return spec->losses.selection ||
           edge_sample(ws, selection->with_data ? selection->with_data : valid, &pupil->edge, err);
}

bool pupil_find(const struct workspace *ws, struct pupil *pupil, struct mask *valid,
                const struct pupil_spec *spec, struct warnings *warnings, struct error *err)
{
    *pupil = (struct pupil){.serial = next_serial()};
    struct selection own = {0};
    struct search search = {ws, pupil, spec, spec->losses.selection ? spec->losses.selection : &own,
                            .warnings = warnings};
    bool ok = selection_make(ws, valid, spec, &pupil->mask, &own, warnings, err);
    pupil->valid_pixels = valid->pixels;
    search.untrimmed = spec->shares_after_trim ? NULL : search.selection->untrimmed;
    /* A rectangle or a circle may cut the pupil, and the doubts are about what was there. */
    if (!own.untrimmed)
        own.untrimmed = mask_hold(pupil->mask);
    ok = ok && mask_measure(ws, search.selection->untrimmed, err) && keep_rectangle(&search, err) &&
         place_circle(&search, err) && keep_ring(&search, err) &&
         (!spec->doubts_outline || doubt_outline(&search, valid, err));
    if (ok && pupil->pixels == pupil->valid_pixels) { /* one copy serves for both */
        mask_release(pupil->mask);
        pupil->mask = mask_hold(valid);
    }
    selection_clear(&own);
    return ok;
}
