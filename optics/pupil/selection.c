#include "optics/pupil/selection.h"

#include "optics/map/morphology.h"

#include <stdlib.h>

/* A correction may lose a rim this much wider than its own trim, as a circle is not a pixel's edge.
 */
enum { RIM_SLACK_PX = 2 };

#define LITTLE_OF_THE_PART 0.002

static bool apply_mask(struct bitmask **pixels, const struct bitmask *mask, struct error *err)
{
    if (!bitmask_detach(pixels))
        return error_no_memory(err);
    bitmask_intersect(*pixels, mask);
    return bitmask_count(*pixels) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "the mask excludes every valid pixel; zero means excluded");
}

static bool close_and_open(struct bitmask **pixels, const struct pupil_spec *spec, size_t before,
                           struct error *err)
{
    if (spec->close == 0 && spec->open == 0)
        return true;
    if (!bitmask_detach(pixels) || !bitmask_close(*pixels, spec->close) ||
        !bitmask_trim(*pixels, spec->open) || !bitmask_dilate(*pixels, spec->open))
        return error_no_memory(err);
    return bitmask_count(*pixels) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "open=%d leaves none of the %zu valid pixels; open less, or close first",
                     spec->open, before);
}

/* False when memory runs out. */
static bool choose_islands(struct bitmask **pixels, const struct pupil_spec *spec,
                           struct selection *selection)
{
    if (spec->islands == ISLANDS_ALL && !spec->doubts_outline)
        return true;
    free(selection->other_pieces);
    selection->other_pieces = spec->islands == ISLANDS_LARGEST ? bitmask_copy(*pixels) : NULL;
    if (spec->islands == ISLANDS_LARGEST &&
        !(selection->other_pieces && islands_drop_specks(selection->other_pieces)))
        return false;
    if (!islands_choose(pixels, spec->islands, &selection->islands))
        return false;
    if (selection->other_pieces)
        bitmask_subtract(selection->other_pieces, *pixels);
    return true;
}

/* The steps before the trim. A mask may be new in every frame, so it is copied only to change it.
 */
static bool choose(const struct bitmask *valid, const struct pupil_spec *spec,
                   struct bitmask **pixels, struct selection *selection, struct error *err)
{
    return ((*pixels = bitmask_view(valid)) || error_no_memory(err)) &&
           (!selection->unmasked || apply_mask(pixels, selection->unmasked, err)) &&
           close_and_open(pixels, spec, bitmask_count(valid), err) &&
           ((choose_islands(pixels, spec, selection) &&
             (spec->dilate == 0 ||
              (bitmask_detach(pixels) && bitmask_dilate(*pixels, spec->dilate)))) ||
            error_no_memory(err));
}

/* A trim goes by four neighbours, so along a diagonal it takes root two passes to move a pixel. */
static bool find_cut_off(const struct losses *losses, struct selection *selection)
{
    if (!(selection->uncovered = bitmask_copy(losses->uncovered)) ||
        !(selection->cut_off = bitmask_copy(selection->untrimmed)) ||
        !bitmask_trim(selection->cut_off, (int)ceil(M_SQRT2 * (losses->margin + RIM_SLACK_PX))))
        return false;
    bitmask_intersect(selection->cut_off, losses->uncovered);
    return true;
}

static bool find_untrimmed(const struct bitmask *valid, const struct pupil_spec *spec,
                           const struct bitmask *chosen, struct selection *selection,
                           struct error *err)
{
    const struct losses *losses = &spec->losses;
    if (losses->uncovered) {
        if (!(selection->with_data = bitmask_copy(valid)))
            return error_no_memory(err);
        bitmask_unite(selection->with_data, losses->uncovered);
        if (!choose(valid = selection->with_data, spec, &selection->untrimmed, selection, err))
            return false;
    } else if (spec->trim > 0 || losses->trim > 0) {
        selection->untrimmed = bitmask_view(chosen);
    } else {
        return true;
    }
    if (!selection->untrimmed || !bitmask_detach(&selection->untrimmed))
        return error_no_memory(err);
    bitmask_intersect(selection->untrimmed, valid);
    return ((!losses->uncovered || find_cut_off(losses, selection)) &&
            bitmask_dilate(selection->untrimmed, min_int(losses->trim, MOST_GROWTH_PX))) ||
           error_no_memory(err);
}

/* A mask that cuts one piece into several does not make them several parts. */
static bool discount_masked_gaps(const struct bitmask *valid, struct selection *selection)
{
    if (!selection->unmasked || selection->islands.pieces < 2)
        return true;
    struct bitmask *unchanged = (struct bitmask *)valid;
    struct island_count before;
    if (!islands_choose(&unchanged, ISLANDS_ALL, &before))
        return false;
    selection->islands.pieces = min_int(selection->islands.pieces, before.pieces);
    return true;
}

/* Where the mask still lets pixels through at its own edge, it has only run out. */
static bool doubt_mask_edge(const struct bitmask *valid, const struct pupil_spec *spec,
                            const struct bitmask *unmasked, struct warnings *warnings)
{
    struct shift at = spec->mask_shift;
    struct span columns =
                    span_overlap((struct span){at.columns, at.columns + spec->mask->width - 1},
                                 (struct span){0, valid->width - 1}),
                rows = span_overlap((struct span){at.rows, at.rows + spec->mask->height - 1},
                                    (struct span){0, valid->height - 1});
    if (span_length(columns) == valid->width && span_length(rows) == valid->height)
        return true;
    struct bitmask *beyond = bitmask_copy(valid), *beside = bitmask_copy(unmasked);
    bool ok = beyond && beside && bitmask_dilate(beside, 1);
    for (int row = rows.first; ok && row <= rows.last; row++)
        bitmask_fill(beyond, row, columns, false);
    if (ok)
        bitmask_intersect(beside, beyond);
    if (ok && bitmask_count(beside) > 0 &&
        (double)bitmask_count(beyond) > LITTLE_OF_THE_PART * (double)bitmask_count(valid))
        warning_add(warnings, WARN_MASK_UNPLACED,
                    "%zu pixels of the part lie off the mask's own window, and were left out",
                    bitmask_count(beyond));
    free(beyond);
    free(beside);
    return ok;
}

bool selection_make(const struct bitmask *valid, const struct pupil_spec *spec,
                    struct bitmask **pixels, struct selection *selection, struct warnings *warnings,
                    struct error *err)
{
    *pixels = NULL;
    if (bitmask_count(valid) == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "the frame has no valid pixels: all %d x %d are marked as no data",
                         valid->width, valid->height);
    if (spec->mask && !(selection->unmasked = bitmask_moved(spec->mask, spec->mask_shift,
                                                            valid->width, valid->height)))
        return error_no_memory(err);
    if (!choose(valid, spec, pixels, selection, err) ||
        !find_untrimmed(valid, spec, *pixels, selection, err))
        return false;
    if (spec->islands == ISLANDS_AUTO && selection->islands.dropped > 0)
        warning_add(warnings, WARN_SPECKS_DROPPED,
                    "specks apart from the part (%zu pixels) were left out",
                    selection->islands.dropped);
    if (!discount_masked_gaps(valid, selection) ||
        (spec->mask && !doubt_mask_edge(valid, spec, selection->unmasked, warnings)) ||
        (spec->trim > 0 && !(bitmask_detach(pixels) && bitmask_trim(*pixels, spec->trim))))
        return error_no_memory(err);
    if (spec->close > 0 || spec->dilate > 0)
        bitmask_intersect(*pixels, valid);
    return spec->trim == 0 || bitmask_count(*pixels) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS,
                     "trim=%d leaves none of the %zu valid pixels; trim less", spec->trim,
                     bitmask_count(valid));
}

/* Each pixel takes the nearest of the source's. NULL when memory runs out. */
static struct bitmask *projected(const struct bitmask *from, const struct projection *to_source,
                                 struct extent size)
{
    struct bitmask *to = bitmask_new(size.width, size.height);
    for (int row = 0; to && row < size.height; row++)
        for (int column = 0; column < size.width; column++) {
            struct place at = projection_apply(to_source, column, row);
            double x = at.column + 0.5, y = at.row + 0.5;
            bool set = x >= 0 && x < from->width && y >= 0 && y < from->height &&
                       bitmask_at(from, (int)y, (int)x);
            bitmask_row(to, row)[column / 64] |= (uint64_t)set << column % 64;
        }
    return to;
}

bool selection_project(struct selection *selection, const struct projection *to_source,
                       struct extent size, uint64_t *hash)
{
    struct bitmask **masks[] = {&selection->untrimmed, &selection->uncovered, &selection->cut_off,
                                &selection->unmasked, &selection->other_pieces};
    free(selection->with_data);
    selection->with_data = NULL;
    *hash = (selection->islands.dropped << 32 ^ selection->islands.in_specks << 16) +
            selection->islands.pieces;
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        struct bitmask *before = *masks[i];
        *masks[i] = before ? projected(before, to_source, size) : NULL;
        bool failed = before && !*masks[i];
        free(before);
        if (failed)
            return false;
        *hash = *hash * 31 + (*masks[i] ? bitmask_hash(*masks[i]) : 0);
    }
    return true;
}

void selection_clear(struct selection *selection)
{
    free(selection->untrimmed);
    free(selection->with_data);
    free(selection->uncovered);
    free(selection->cut_off);
    free(selection->unmasked);
    free(selection->other_pieces);
    *selection = (struct selection){0};
}
