#include "optics/steps/lowpass.h"

#include "optics/map/morphology.h"
#include "optics/steps/pupil_cache.h"

#include <stdlib.h>

/* sqrt(ln 2 / 2) / pi: the Gaussian then passes half of a wave whose period is the cut-off. */
#define SIGMA_PER_CUTOFF 0.1873906251292776

/* Below 5 pixels, a sampled Gaussian misses that half. A median's cost grows with its window. */
static const struct {
    double least_px, most_px;
} usable[] = {
    [FILTER_GAUSSIAN] = {5, INFINITY},
    [FILTER_BOX] = {3, INFINITY},
    [FILTER_MEDIAN] = {3, MEDIAN_MAX_SIDE},
};

/* The cut-off in the unit that it came in. */
struct given {
    const char *unit;
    double value, per_column;
};

static int nearest_odd(double length)
{
    return 2 * (int)(length / 2 + 1e-9) + 1;
}

/* Cut-offs, in columns. */
struct range {
    double least, most;
};

/* Names the cut-offs that would work. A trimmed border needs a whole window within `outline`. */
static bool refuse(const struct analysis *analysis, struct filter filter, struct given given,
                   struct range range, const struct bitmask *outline, const char *cause,
                   struct error *err)
{
    double aspect = analysis->grid->aspect;
    int side = outline ? bitmask_largest_square(outline, aspect, outline->width) : 0;
    if (side < 0)
        return error_no_memory(err);
    range.most = outline ? fmin(range.most, side - fmax(aspect, 1)) : range.most;
    if (range.least > range.most)
        return error_set(err, ERR_TOO_FEW_PIXELS, "the part has too few pixels for any %s_%s%s",
                         filter.name, given.unit, outline ? " with filter_border=trim" : "");
    return error_set(err, ERR_BAD_OPTION, "%s_%s=%g %s; here it can be from %.4g to %.4g",
                     filter.name, given.unit, given.value, cause, range.least * given.per_column,
                     range.most * given.per_column);
}

/* Checks the cut-off, and takes the border off any outline. */
static bool fit_window(const struct analysis *analysis, struct filter filter, struct given given,
                       struct bitmask *outline, struct extent *window, struct error *err)
{
    double aspect = analysis->grid->aspect, columns = given.value / given.per_column, shorter,
           longer;
    analysis_sides(analysis, &shorter, &longer);
    struct range range = {usable[filter.kind].least_px * fmax(aspect, 1),
                          fmin(usable[filter.kind].most_px * fmin(aspect, 1), longer)};
    if (!within_range(columns, range.least, range.most))
        return refuse(analysis, filter, given, range, outline,
                      columns < range.least ? "is finer than the pixels support"
                      : columns > longer    ? "is longer than the part"
                                            : "is too wide for a median",
                      err);
    *window = (struct extent){nearest_odd(columns), nearest_odd(columns / aspect)};
    if (!outline)
        return true;
    struct bitmask *before = bitmask_copy(outline);
    if (!before)
        return error_no_memory(err);
    bitmask_keep_centres(outline, window->width, window->height);
    bool ok =
        bitmask_count(outline) > 0 ||
        refuse(analysis, filter, given, range, before,
               "leaves no pixels with filter_border=trim, since every window meets an edge", err);
    free(before);
    return ok;
}

static bool copy_solid(const struct analysis *analysis, struct bitmask **solid, struct error *err)
{
    struct pupil_cache *outline = pupil_cache_get(analysis, (struct extent){0}, err);
    bool ok = outline && (*solid = mask_copy(analysis->ws, outline->solid, err));
    cache_release(outline);
    return ok;
}

static struct smoothing gaussian_of(double cutoff_px, double aspect)
{
    double across = SIGMA_PER_CUTOFF * cutoff_px, down = across / aspect;
    return (struct smoothing){{(int)lround(4 * across), (int)lround(4 * down)}, {across, down}};
}

bool filter_apply(const struct analysis *analysis, struct filter filter, const struct patch *from,
                  struct bitmask **outline, struct patch *to, struct extent *window,
                  struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct given given = filter.cutoff.px > 0
                             ? (struct given){"px", filter.cutoff.px, 1}
                             : (struct given){"mm", filter.cutoff.mm, analysis->grid->pixel_mm};
    if ((filter.border == BORDER_TRIM && !*outline && !copy_solid(analysis, outline, err)) ||
        !fit_window(analysis, filter, given, *outline, window, err) ||
        !image_alloc_like(analysis->ws, &analysis->part->map, to, err))
        return false;
    struct smoothing smoothing =
        filter.kind == FILTER_GAUSSIAN
            ? gaussian_of(given.value / given.per_column, analysis->grid->aspect)
            : (struct smoothing){.reach = {window->width / 2, window->height / 2}};
    struct frame filtered = patch_frame(to);
    return (filter.kind == FILTER_MEDIAN ? ws->image->median(ws, from, *window, to, err)
                                         : ws->image->smooth(ws, from, &smoothing, to, err)) &&
           (!*outline || ws->image->copy(ws, &filtered, *outline, to, err));
}
