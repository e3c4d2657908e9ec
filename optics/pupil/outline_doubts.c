#include "optics/pupil/outline_doubts.h"

#include "optics/map/morphology.h"

#include <stdlib.h>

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

struct span region_span(const struct region *region, int row, int width)
{
    struct span span =
        region->has_circle ? pupil_span(region->circle, row, width) : (struct span){0, width - 1};
    if (!region->has_box)
        return span;
    bool within = row >= region->box.rows.first && row <= region->box.rows.last;
    return span_overlap(span, within ? region->box.columns : (struct span){0, -1});
}

static void clear_disc(struct bitmask *mask, struct circle disc, double radius)
{
    disc.radius = radius - PUPIL_SLACK_PX;
    for (int row = 0; disc.radius > 0 && row < mask->height; row++)
        bitmask_fill(mask, row, circle_span(&disc, row, mask->width), false);
}

void region_keep(const struct region *region, struct bitmask *mask)
{
    for (int row = 0; row < mask->height; row++)
        bitmask_keep(mask, row, region_span(region, row, mask->width));
    clear_disc(mask, region->circle, region->inner_radius);
}

/* The mask less its specks. NULL when memory runs out. */
static struct bitmask *pieces_in(const struct bitmask *mask)
{
    struct bitmask *pieces = bitmask_copy(mask);
    if (pieces && islands_drop_specks(pieces))
        return pieces;
    free(pieces);
    return NULL;
}

bool doubt_stray_circle(const struct bitmask *mask, const struct span *extents,
                        const struct circle *circle, struct warnings *warnings)
{
    long area = 0;
    for (int row = 0; row < mask->height; row++)
        area += span_length(extents[row]);
    if ((double)area * STRAY_WIDENING * STRAY_WIDENING > circle_area(circle))
        return true; /* the outline fills it, so nothing can have widened it */
    struct bitmask *pieces = pieces_in(mask);
    struct circle tight;
    bool ok = pieces && circle_enclosing(pieces, circle->aspect, &tight);
    if (ok && circle->radius > STRAY_WIDENING * tight.radius)
        warning_add(warnings, WARN_STRAY_PIXELS,
                    "specks apart from the rest (%zu pixels) widen the circle from a radius of "
                    "%.1f to %.1f; if they are not the part, give aperture=%.2f,%.2f,%.2f",
                    bitmask_count(mask) - bitmask_count(pieces), tight.radius, circle->radius,
                    tight.cx, tight.cy, tight.radius + 0.02);
    free(pieces);
    return ok;
}

bool doubt_stray_bounds(const struct bitmask *mask, const struct circle *ring,
                        struct warnings *warnings)
{
    struct bitmask *pieces = pieces_in(mask);
    if (!pieces)
        return false;
    size_t strays = bitmask_count(mask) - bitmask_count(pieces);
    struct bounds all = bitmask_bounds(mask), own = bitmask_bounds(pieces);
    if (strays > 0 &&
        (ring ? circle_hole_radius(ring, pieces) - circle_hole_radius(ring, mask) >
                    (STRAY_WIDENING - 1) * ring->radius
              : span_length(all.columns) > STRAY_WIDENING * span_length(own.columns) ||
                    span_length(all.rows) > STRAY_WIDENING * span_length(own.rows)))
        warning_add(warnings, WARN_STRAY_PIXELS,
                    "specks apart from the rest (%zu pixels) move the %s", strays,
                    ring ? "inner rim" : "rectangle");
    free(pieces);
    return true;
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
 * two parts them. It edits the mask, dropping specks and dilating it. The mask may be empty. */
static bool count_parts(struct bitmask *mask, int *parts)
{
    struct circle rim;
    struct island_count count;
    *parts = 1;
    if (bitmask_count(mask) == 0)
        return true;
    if (!islands_drop_specks(mask) || !islands_choose(&mask, ISLANDS_ALL, &count))
        return false;
    struct bounds bounds = bitmask_bounds(mask);
    if (!circle_enclosing(mask, (double)span_length(bounds.columns) / span_length(bounds.rows),
                          &rim))
        return false;
    if (count.pieces == 1 || are_sectors(mask, &rim, count.pieces))
        return true;
    if (!bitmask_dilate(mask, 1) || !islands_choose(&mask, ISLANDS_ALL, &count))
        return false;
    *parts = count.pieces;
    return true;
}

/* Only the user can pick one of them out: with a circle or a rectangle that they have placed. */
static bool doubt_several(const struct selection *selection, const struct pupil_spec *spec,
                          const struct region *region, struct warnings *warnings)
{
    if (selection->islands.pieces < 2)
        return true;
    struct region placed = *region;
    placed.has_circle = spec->aperture.kind != APERTURE_AUTO;
    placed.has_box = spec->rectangle.kind == RECTANGLE_GIVEN;
    placed.inner_radius = 0;
    struct bitmask *mask =
        bitmask_copy(selection->other_pieces ? selection->other_pieces : selection->untrimmed);
    if (!mask)
        return false;
    region_keep(&placed, mask);
    int parts = 1;
    bool ok = selection->other_pieces || count_parts(mask, &parts);
    if (selection->other_pieces && bitmask_count(mask) > 0)
        warning_add(warnings, WARN_SEVERAL_PARTS,
                    "islands=largest kept %zu pixels, and dropped other pieces with %zu",
                    selection->islands.largest, bitmask_count(mask));
    else if (parts > 1)
        warning_add(warnings, WARN_SEVERAL_PARTS, "%d separate pieces were measured as one part",
                    parts);
    free(mask);
    return ok;
}

/* The middle of the gap that holds a place, along one axis; or the place, if there is none. */
static double gap_middle(const struct bitmask *mask, const struct circle *at, bool down)
{
    double centre = down ? at->cy : at->cx, ends[2];
    int most = down ? mask->height : mask->width;
    for (int side = 0; side < 2; side++) {
        int steps = 0, sign = side ? 1 : -1;
        while (steps < most && !has_pixel(mask, at->cx + (down ? 0 : sign * steps),
                                          at->cy + (down ? sign * steps : 0)))
            steps++;
        if (steps == 0 || steps == most)
            return centre;
        ends[side] = round(centre) + sign * steps;
    }
    return (ends[0] + ends[1]) / 2;
}

/* A ring's hole need not be quite concentric with it. */
static bool clear_own_hole(const struct bitmask *ring, double aspect, double obscured,
                           struct bitmask *expected)
{
    struct circle outer;
    if (!circle_enclosing(ring, aspect, &outer))
        return false;
    struct circle hole = outer;
    hole.cx = gap_middle(ring, &hole, false);
    hole.cy = gap_middle(ring, &hole, true);
    double radius = circle_hole_radius(&hole, ring);
    if (hypot(hole.cx - outer.cx, (hole.cy - outer.cy) * aspect) < MOST_OFF_CENTRE * outer.radius &&
        (obscured == 0 || radius < obscured + MOST_PAST_OBSCURATION * outer.radius))
        clear_disc(expected, hole, radius);
    return true;
}

/* How many of the region's pixels lie off a frame, which holds `within` of them. */
static double area_off_frame(const struct region *region, const struct bitmask *frame,
                             size_t within)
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
    return circle_fits || box_fits ? 0 : fmax(area - (double)within, 0);
}

static bool doubt_coverage(const struct selection *selection, const struct pupil_spec *spec,
                           const struct region *region, struct warnings *warnings)
{
    if (!region->has_circle && !region->has_box)
        return true;
    const struct bitmask *data = selection->untrimmed;
    struct bitmask *expected = bitmask_new(data->width, data->height);
    for (int row = 0; expected && row < data->height; row++)
        bitmask_fill(expected, row, region_span(region, row, data->width), true);
    if (!expected)
        return false;
    double off_frame = area_off_frame(region, data, bitmask_count(expected));
    clear_disc(expected, region->circle, region->inner_radius);
    if (selection->unmasked)
        bitmask_intersect(expected, selection->unmasked);
    bool ok = clear_own_hole(data, spec->pixel_aspect, region->inner_radius, expected);
    double wanted = (double)bitmask_count(expected) + off_frame;
    bitmask_intersect(expected, data);
    if (selection->uncovered && (pupil_spec_has_clear_circle(spec) || region->has_box))
        bitmask_subtract(expected, selection->uncovered);
    double share = (double)bitmask_count(expected) / wanted;
    if (share < LEAST_COVERAGE)
        warning_add(
            warnings, WARN_APERTURE_UNFILLED, "only %.1f%% of the stated aperture has data%s",
            100 * share,
            spec->clear_aperture < 1 && !region->has_box
                ? "; if the part is not round, give clear_rectangle in place of clear_aperture"
                : "");
    free(expected);
    return ok;
}

static bool doubt_cut(const struct selection *selection, int margin, const struct region *region,
                      struct warnings *warnings)
{
    if (!selection->cut_off)
        return true;
    /* Small holes in what was subtracted are dropouts like any other, which its trim has widened.
     */
    size_t pixels = bitmask_count(selection->untrimmed);
    struct bitmask *cut = bitmask_copy(selection->untrimmed), *holes = NULL;
    if (cut) {
        bitmask_subtract(cut, selection->cut_off);
        holes = islands_small_holes(
            cut, (size_t)(4 * pow(margin + 2, 2) + NOTICEABLY_CUT * (double)pixels));
    }
    free(cut);
    if (!holes)
        return false;
    bitmask_invert(holes);
    bitmask_intersect(holes, selection->cut_off);
    region_keep(region, holes);
    size_t lost = bitmask_count(holes);
    if (lost > 0)
        warning_add(warnings, WARN_CUT_TO_CORRECTION,
                    "%zu of the part's %zu pixels lie well outside what was subtracted", lost,
                    pixels);
    free(holes);
    return true;
}

bool doubt_part(const struct selection *selection, const struct pupil_spec *spec,
                const struct region *region, struct warnings *warnings)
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
    return doubt_several(selection, spec, region, warnings) &&
           doubt_coverage(selection, spec, region, warnings) &&
           doubt_cut(selection, spec->losses.margin, region, warnings);
}

bool doubt_trimmed_rim(const struct selection *selection, const struct pupil_spec *spec,
                       const struct region *region, const struct span *extents,
                       struct warnings *warnings)
{
    const struct bitmask *data = selection->untrimmed;
    double before = 0, after = 0;
    for (int row = 0; row < data->height; row++) {
        before += span_length(
            span_overlap(bitmask_extent(data, row), region_span(region, row, data->width)));
        after += span_length(extents[row]);
    }
    bool trimmed = after < (1 - NOTICEABLY_TRIMMED) * before;
    if (spec->losses.trim > 0 && trimmed)
        warning_add(warnings, WARN_TRIM_DECIDES,
                    "the maps' trim of %d took %.1f%% of the clear aperture at its rim",
                    spec->losses.trim, 100 * (1 - after / before));
    return trimmed;
}
