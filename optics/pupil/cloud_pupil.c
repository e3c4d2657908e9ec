/* Which points of a cloud take part, and whether they are enough to speak for the part. */
#include "optics/pupil/outline_doubts.h"
#include "optics/pupil/pupil.h"

#include <stdlib.h>

/* A point speaks for the part within this share of the circle's radius. */
#define REACH 0.1

/* Coverage is counted on so many cells across the circle. */
enum { CELLS = 128 };

struct box {
    double left, right, top, bottom;
};

static const struct box everywhere = {-INFINITY, INFINITY, -INFINITY, INFINITY};

/* What lies in the box, and between the radii. */
struct zone {
    struct box box;
    struct circle circle;
    double inner_radius;
};

static bool zone_holds(const struct zone *zone, struct place at, double slack)
{
    const struct box *box = &zone->box;
    double radius = hypot(at.column - zone->circle.cx, at.row - zone->circle.cy);
    return at.column >= box->left - slack && at.column <= box->right + slack &&
           at.row >= box->top - slack && at.row <= box->bottom + slack &&
           radius <= zone->circle.radius + slack && radius >= zone->inner_radius - slack;
}

/* The points that take part so far. */
struct chosen {
    struct cloud cloud;
    struct bitmask *mask;
    struct place *places;
    size_t count;
    struct box box; /* around them */
};

static void keep_within(struct chosen *chosen, const struct zone *zone)
{
    struct bitmask *mask = chosen->mask;
    struct box *box = &chosen->box;
    *box = (struct box){INFINITY, -INFINITY, INFINITY, -INFINITY};
    chosen->count = 0;
    for (size_t i = 0; i < chosen->cloud.count; i++) {
        struct place at = chosen->cloud.places[i];
        size_t column = i % mask->width;
        if (!cloud_has(mask, i) || !zone_holds(zone, at, PUPIL_SLACK_PX)) {
            bitmask_row(mask, (int)(i / mask->width))[column / 64] &= ~(1ULL << column % 64);
            continue;
        }
        chosen->places[chosen->count++] = at;
        *box = (struct box){fmin(box->left, at.column), fmax(box->right, at.column),
                            fmin(box->top, at.row), fmax(box->bottom, at.row)};
    }
}

static struct box rectangle_box(const struct rectangle *given, struct box whole)
{
    if (given->kind == RECTANGLE_NONE)
        return everywhere;
    bool placed = given->kind == RECTANGLE_GIVEN, shared = given->kind == RECTANGLE_SHARE;
    double cx = placed ? given->cx : (whole.left + whole.right) / 2,
           cy = placed ? given->cy : (whole.top + whole.bottom) / 2,
           across = given->width / 2 * (shared ? whole.right - whole.left : 1),
           down = given->height / 2 * (shared ? whole.bottom - whole.top : 1);
    return (struct box){cx - across, cx + across, cy - down, cy + down};
}

/* Cells over the pupil's circle, and which of them hold a point that takes part. */
struct tally {
    struct circle circle;
    bool occupied[CELLS][CELLS];
};

static int cell_of(double offset, double radius)
{
    return (int)fmin(fmax((offset / radius + 1) / 2 * CELLS, 0), CELLS - 1);
}

static bool is_reached(const struct tally *tally, int row, int column)
{
    const double reach = REACH * CELLS / 2;
    for (int r = max_int(row - (int)reach, 0); r <= min_int(row + (int)reach, CELLS - 1); r++)
        for (int c = max_int(column - (int)reach, 0); c <= min_int(column + (int)reach, CELLS - 1);
             c++)
            if (tally->occupied[r][c] && hypot(r - row, c - column) <= reach)
                return true;
    return false;
}

/* The share of a zone that is near a point, and within the outline of all the points. */
static double share_covered(const struct tally *tally, const struct zone *zone,
                            const struct zone *outline)
{
    const struct circle *circle = &tally->circle;
    double side = 2 * circle->radius / CELLS;
    int wanted = 0, covered = 0;
    for (int row = 0; row < CELLS; row++)
        for (int column = 0; column < CELLS; column++) {
            struct place at = {circle->cx - circle->radius + (column + 0.5) * side,
                               circle->cy - circle->radius + (row + 0.5) * side};
            if (!zone_holds(zone, at, side / 2))
                continue;
            wanted++;
            covered += zone_holds(outline, at, side / 2) && is_reached(tally, row, column);
        }
    return wanted ? (double)covered / wanted : 0;
}

/* Unless a circle or a rectangle is stated, the part may be either. */
static void judge_coverage(struct pupil *pupil, const struct chosen *chosen,
                           const struct pupil_spec *spec, struct zone zone,
                           const struct zone *outline, struct warnings *warnings)
{
    struct tally tally = {.circle = pupil->circle};
    for (size_t i = 0; i < chosen->count; i++)
        tally.occupied[cell_of(chosen->places[i].row - tally.circle.cy, tally.circle.radius)]
                      [cell_of(chosen->places[i].column - tally.circle.cx, tally.circle.radius)] =
            true;
    pupil->coverage = share_covered(&tally, &(struct zone){everywhere, pupil->circle, 0}, outline);
    double share = share_covered(&tally, &zone, outline);
    bool has_circle = spec->aperture.kind == APERTURE_GIVEN || pupil_spec_has_clear_circle(spec);
    if (!has_circle && spec->rectangle.kind == RECTANGLE_NONE) {
        zone.box = outline->box;
        zone.circle.radius = INFINITY;
        share = fmax(share, share_covered(&tally, &zone, outline));
    }
    if (spec->doubts_outline && share < LEAST_COVERAGE)
        warning_add(warnings, WARN_POINTS_TOO_SPARSE,
                    "only %.0f%% of the aperture lies among the %zu points, and within a tenth of "
                    "its radius of one",
                    floor(100 * share), chosen->count);
}

static bool choose(struct pupil *pupil, struct chosen *chosen, const struct pupil_spec *spec,
                   struct warnings *warnings, struct error *err)
{
    const struct aperture *given = &spec->aperture;
    struct zone zone = {everywhere, {.radius = INFINITY}, 0};
    keep_within(chosen, &zone);
    struct zone outline = {chosen->box, circle_enclosing_places(chosen->places, chosen->count), 0};
    zone.box = rectangle_box(&spec->rectangle, chosen->box);
    keep_within(chosen, &zone);
    zone.circle = pupil->whole = given->kind == APERTURE_GIVEN
                                     ? (struct circle){given->cx, given->cy, given->radius, 1}
                                     : circle_enclosing_places(chosen->places, chosen->count);
    pupil->circle = pupil->whole;
    zone.inner_radius = pupil_take_shares(pupil, spec);
    zone.circle = pupil->circle;
    keep_within(chosen, &zone);
    if ((pupil->pixels = chosen->count) == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "no point with data lies in the aperture; check aperture, clear_aperture, "
                         "clear_rectangle and obscuration");
    if (pupil->circle.radius < 1)
        return error_set(err, ERR_TOO_FEW_PIXELS,
                         "the points that take part lie in a tiny share of the list's extent");
    pupil->bounds = bitmask_bounds(chosen->mask);
    int top = pupil->bounds.rows.first;
    pupil->first = (struct position){top, bitmask_extent(chosen->mask, top).first};
    judge_coverage(pupil, chosen, spec, zone, &outline, warnings);
    return true;
}

bool cloud_pupil_find(const struct workspace *ws, struct pupil *pupil, struct mask *valid,
                      const struct pupil_spec *spec, struct warnings *warnings, struct error *err)
{
    struct cloud cloud = ws->backend->cloud;
    *pupil = (struct pupil){mask_adopt(mask_copy(ws, valid, err), err), next_serial(),
                            .valid_pixels = valid->pixels};
    if (!pupil->mask)
        return false;
    struct chosen chosen = {cloud, &pupil->mask->bits,
                            .places = malloc(cloud.count * sizeof *chosen.places)};
    bool ok = chosen.places ? choose(pupil, &chosen, spec, warnings, err) : error_no_memory(err);
    free(chosen.places);
    return ok && mask_measure(ws, pupil->mask, err);
}
