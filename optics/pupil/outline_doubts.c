#include "optics/pupil/outline_doubts.h"

/* Specks are strays when they widen an outline by this much. */
#define STRAY_WIDENING 1.02

/* Sectors behind a spider have data near their ellipse along this share of it, or more. */
#define NEAR_THE_RIM 0.05
#define LEAST_ROUND 0.7
enum { MOST_SECTORS = 12 };

/* A ring's own hole is within these shares of its radius of its centre, and of any obscuration. */
#define MOST_OFF_CENTRE 0.12
#define MOST_PAST_OBSCURATION 0.15

/* A clear aperture is a share of what is left, so it is in doubt if more than this was dropped. */
#define FEW_SPECKS 0.02

/* Less of the part than these shares is too little to matter. */
#define NOTICEABLY_CUT 0.0005
#define NOTICEABLY_TRIMMED 0.002

/* The mask less its specks, measured. The caller releases it, after a failure too. */
static bool find_pieces(const struct workspace *ws, struct mask *mask, struct mask **pieces,
                        struct error *err)
{
    *pieces = mask_hold(mask);
    return mask_choose_islands(ws, pieces, ISLANDS_PIECES, &(struct island_count){0}, err) &&
           mask_measure(ws, *pieces, err);
}

bool doubt_stray_circle(const struct workspace *ws, struct mask *mask, const struct circle *circle,
                        struct warnings *warnings, struct error *err)
{
    long area = 0;
    for (int row = 0; row < mask->bits.height; row++)
        area += span_length(mask->extents[row]);
    if ((double)area * STRAY_WIDENING * STRAY_WIDENING > circle_area(circle))
        return true; /* the outline fills it, so nothing can have widened it */
    struct mask *pieces;
    struct circle tight;
    bool ok = find_pieces(ws, mask, &pieces, err) &&
              mask_enclosing_circle(pieces, circle->aspect, &tight, err);
    if (ok && circle->radius > STRAY_WIDENING * tight.radius)
        warning_add(warnings, WARN_STRAY_PIXELS,
                    "specks apart from the rest (%zu pixels) widen the circle from a radius of "
                    "%.1f to %.1f; if they are not the part, give aperture=%.2f,%.2f,%.2f",
                    mask->pixels - pieces->pixels, tight.radius, circle->radius, tight.cx, tight.cy,
                    tight.radius + 0.02);
    mask_release(pieces);
    return ok;
}

bool doubt_stray_bounds(const struct workspace *ws, struct mask *mask, const struct circle *ring,
                        struct warnings *warnings, struct error *err)
{
    struct mask *pieces;
    double hole = 0, own_hole = 0;
    bool ok = find_pieces(ws, mask, &pieces, err) &&
              (!ring || pieces == mask ||
               (mask_hole_radius(ws, mask, ring, &hole, err) &&
                mask_hole_radius(ws, pieces, ring, &own_hole, err)));
    struct bounds all = mask->bounds, own = pieces->bounds;
    if (ok && pieces != mask &&
        (ring ? own_hole - hole > (STRAY_WIDENING - 1) * ring->radius
              : span_length(all.columns) > STRAY_WIDENING * span_length(own.columns) ||
                    span_length(all.rows) > STRAY_WIDENING * span_length(own.rows)))
        warning_add(warnings, WARN_STRAY_PIXELS,
                    "specks apart from the rest (%zu pixels) move the %s",
                    mask->pixels - pieces->pixels, ring ? "inner rim" : "rectangle");
    mask_release(pieces);
    return ok;
}

static bool has_pixel(const struct bitmask *mask, double column, double row)
{
    return bitmask_holds(mask, (int)lround(row), (int)lround(column));
}

/* Whether the pieces together fill the rim of an ellipse, and each has a stretch of it. */
static bool are_sectors(const struct bitmask *mask, const struct circle *rim, int pieces)
{
    int directions = (int)ceil(2 * M_PI * rim->radius / fmin(rim->aspect, 1)),
        depth = (int)(NEAR_THE_RIM * rim->radius) + 1, reached = 0, stretches = 0;
    bool before = false;
    for (int i = 0; i <= directions; i++) {
        double across = cos(2 * M_PI * i / directions),
               down = sin(2 * M_PI * i / directions) / rim->aspect;
        int in = 0;
        while (in <= depth && !has_pixel(mask, rim->cx + (rim->radius - in) * across,
                                         rim->cy + (rim->radius - in) * down))
            in++;
        reached += i > 0 && in <= depth;
        stretches += i > 0 && in <= depth && !before;
        before = in <= depth;
    }
    return pieces <= min_int(stretches, MOST_SECTORS) && reached >= LEAST_ROUND * directions;
}

/* Pieces are one part if they are sectors, as behind a spider, or if only a line of a pixel or
 * two parts them. It drops the specks of a measured mask, and may dilate it. */
static bool count_parts(const struct workspace *ws, struct mask **mask, int *parts,
                        struct error *err)
{
    struct circle rim;
    struct island_count count;
    *parts = 1;
    if ((*mask)->pixels == 0)
        return true;
    if (!mask_choose_islands(ws, mask, ISLANDS_PIECES, &count, err))
        return false;
    if (count.pieces == 1)
        return true;
    const struct bitmask *bits = mask_measure(ws, *mask, err) ? mask_fetch(ws, *mask, err) : NULL;
    struct bounds bounds = (*mask)->bounds;
    if (!bits ||
        !mask_enclosing_circle(
            *mask, (double)span_length(bounds.columns) / span_length(bounds.rows), &rim, err))
        return false;
    if (are_sectors(bits, &rim, count.pieces))
        return true;
    if (!mask_dilate(ws, mask, 1, err) || !mask_choose_islands(ws, mask, ISLANDS_ALL, &count, err))
        return false;
    *parts = count.pieces;
    return true;
}

/* Only the user can pick one of them out: with a circle or a rectangle that they have placed. */
static bool doubt_several(const struct workspace *ws, const struct selection *selection,
                          const struct pupil_spec *spec, const struct region *region,
                          struct warnings *warnings, struct error *err)
{
    if (selection->islands.pieces < 2)
        return true;
    struct region placed = *region;
    placed.has_circle = spec->aperture.kind != APERTURE_AUTO;
    placed.has_box = spec->rectangle.kind == RECTANGLE_GIVEN;
    placed.inner_radius = 0;
    struct mask *mask =
        mask_hold(selection->other_pieces ? selection->other_pieces : selection->untrimmed);
    int parts = 1;
    bool ok = mask_keep(ws, &mask, &placed, err) && mask_measure(ws, mask, err) &&
              (selection->other_pieces || count_parts(ws, &mask, &parts, err));
    if (ok && selection->other_pieces && mask->pixels > 0)
        warning_add(warnings, WARN_SEVERAL_PARTS,
                    "islands=largest kept %zu pixels, and dropped other pieces with %zu",
                    selection->islands.largest, mask->pixels);
    else if (parts > 1)
        warning_add(warnings, WARN_SEVERAL_PARTS, "%d separate pieces were measured as one part",
                    parts);
    mask_release(mask);
    return ok;
}

/* Moves a circle's centre, along one axis, to the middle of the gap that holds it, if there is one.
 */
static bool centre_in_gap(const struct workspace *ws, const struct mask *mask,
                          struct circle *circle, bool down, struct error *err)
{
    int row = (int)lround(circle->cy), column = (int)lround(circle->cx),
        most = down ? mask->bits.height : mask->bits.width;
    struct ray rays[] = {{row, column, -down, -!down, most}, {row, column, down, !down, most}};
    if (!mask_trace(ws, mask, rays, 2, err))
        return false;
    if (rays[0].length > 0 && max_int(rays[0].length, rays[1].length) < most)
        *(down ? &circle->cy : &circle->cx) =
            (down ? row : column) + (rays[1].length - rays[0].length) / 2.0;
    return true;
}

/* A ring's hole need not be quite concentric with it. */
static bool clear_own_hole(const struct workspace *ws, struct mask *ring, double aspect,
                           double obscured, struct mask **expected, struct error *err)
{
    struct circle outer;
    struct region hole = {0};
    bool is_solid;
    if (!mask_enclosing_circle(ring, aspect, &outer, err) ||
        !mask_holds_centre(ws, ring, &outer, &is_solid, err))
        return false;
    if (is_solid)
        return true;
    hole.circle = outer;
    if (!centre_in_gap(ws, ring, &hole.circle, false, err) ||
        !centre_in_gap(ws, ring, &hole.circle, true, err) ||
        !mask_hole_radius(ws, ring, &hole.circle, &hole.inner_radius, err))
        return false;
    bool is_own =
        hypot(hole.circle.cx - outer.cx, (hole.circle.cy - outer.cy) * aspect) <
            MOST_OFF_CENTRE * outer.radius &&
        (obscured == 0 || hole.inner_radius < obscured + MOST_PAST_OBSCURATION * outer.radius);
    return !is_own || mask_keep(ws, expected, &hole, err);
}

/* How many of the region's pixels lie off a frame. */
static double area_off_frame(const struct region *region, const struct bitmask *frame)
{
    const struct circle *circle = &region->circle;
    const struct bounds *box = &region->box;
    double down = circle->radius / circle->aspect;
    bool circle_fits = region->has_circle && circle->cx - circle->radius > -1 &&
                       circle->cx + circle->radius < frame->width && circle->cy - down > -1 &&
                       circle->cy + down < frame->height,
         box_fits = region->has_box && box->columns.first >= 0 &&
                    box->columns.last < frame->width && box->rows.first >= 0 &&
                    box->rows.last < frame->height;
    double area = fmin(region->has_circle ? circle_area(circle) : INFINITY,
                       region->has_box ? (double)span_length(box->columns) * span_length(box->rows)
                                       : INFINITY);
    if (circle_fits || box_fits)
        return 0;
    long within = 0;
    for (int row = 0; row < frame->height; row++)
        within += span_length(region_span(region, row, frame->width));
    return fmax(area - (double)within, 0);
}

static bool doubt_coverage(const struct workspace *ws, const struct selection *selection,
                           const struct pupil_spec *spec, const struct region *region,
                           struct warnings *warnings, struct error *err)
{
    if (!region->has_circle && !region->has_box)
        return true;
    struct mask *data = selection->untrimmed,
                *expected = mask_of_region(ws, region, mask_size(data), err);
    bool ok =
        expected &&
        (!selection->unmasked || mask_combine(ws, &expected, IN_BOTH, selection->unmasked, err)) &&
        clear_own_hole(ws, data, spec->pixel_aspect, region->inner_radius, &expected, err) &&
        mask_measure(ws, expected, err);
    double wanted = ok ? (double)expected->pixels + area_off_frame(region, &data->bits) : 0;
    ok = ok && mask_combine(ws, &expected, IN_BOTH, data, err) &&
         (!selection->uncovered || !(pupil_spec_has_clear_circle(spec) || region->has_box) ||
          mask_combine(ws, &expected, IN_FIRST_ONLY, selection->uncovered, err)) &&
         mask_measure(ws, expected, err);
    double share = ok ? (double)expected->pixels / wanted : 1;
    if (share < LEAST_COVERAGE)
        warning_add(
            warnings, WARN_APERTURE_UNFILLED, "only %.1f%% of the stated aperture has data%s",
            100 * share,
            spec->clear_aperture < 1 && !region->has_box
                ? "; if the part is not round, give clear_rectangle in place of clear_aperture"
                : "");
    mask_release(expected);
    return ok;
}

static bool doubt_cut(const struct workspace *ws, const struct selection *selection, int margin,
                      const struct region *region, struct warnings *warnings, struct error *err)
{
    if (!selection->cut_off)
        return true;
    size_t pixels = selection->untrimmed->pixels;
    struct mask *lost = mask_hold(selection->cut_off), *holes = mask_hold(selection->untrimmed);
    bool ok = mask_keep(ws, &lost, region, err) && mask_measure(ws, lost, err);
    /* Small holes in what was subtracted are dropouts like any other, which its trim has widened.
     */
    if (ok && lost->pixels > 0)
        ok = mask_combine(ws, &holes, IN_FIRST_ONLY, selection->cut_off, err) &&
             mask_find_holes(ws, &holes,
                             (size_t)(4 * pow(margin + 2, 2) + NOTICEABLY_CUT * (double)pixels),
                             err) &&
             mask_combine(ws, &lost, IN_FIRST_ONLY, holes, err) && mask_measure(ws, lost, err);
    if (ok && lost->pixels > 0)
        warning_add(warnings, WARN_CUT_TO_CORRECTION,
                    "%zu of the part's %zu pixels lie well outside what was subtracted",
                    lost->pixels, pixels);
    mask_release(lost);
    mask_release(holes);
    return ok;
}

bool doubt_part(const struct workspace *ws, const struct selection *selection,
                const struct pupil_spec *spec, const struct region *region,
                struct warnings *warnings, struct error *err)
{
    const struct island_count *islands = &selection->islands;
    bool is_share = spec->rectangle.kind == RECTANGLE_SHARE ||
                    (spec->clear_aperture < 1 && spec->aperture.kind == APERTURE_AUTO);
    if (is_share && spec->islands == ISLANDS_AUTO &&
        (double)islands->dropped > FEW_SPECKS * (double)islands->all)
        warning_add(
            warnings, WARN_STRAY_PIXELS,
            "%.1f%% of the pixels were dropped as specks, and may be the part's rim; state the "
            "clear aperture in millimetres",
            100.0 * (double)islands->dropped / (double)islands->all);
    return doubt_several(ws, selection, spec, region, warnings, err) &&
           doubt_coverage(ws, selection, spec, region, warnings, err) &&
           doubt_cut(ws, selection, spec->losses.margin, region, warnings, err);
}

bool doubt_trimmed_rim(const struct selection *selection, const struct pupil_spec *spec,
                       const struct region *region, const struct span *extents,
                       struct warnings *warnings)
{
    const struct mask *data = selection->untrimmed;
    double before = 0, after = 0;
    for (int row = 0; row < data->bits.height; row++) {
        before += span_length(
            span_overlap(data->extents[row], region_span(region, row, data->bits.width)));
        after += span_length(extents[row]);
    }
    bool trimmed = after < (1 - NOTICEABLY_TRIMMED) * before;
    if (spec->losses.trim > 0 && trimmed)
        warning_add(warnings, WARN_TRIM_DECIDES,
                    "the maps' trim of %d took %.1f%% of the clear aperture at its rim",
                    spec->losses.trim, 100 * (1 - after / before));
    return trimmed;
}
