#include "optics/pupil/selection.h"

#include <stdlib.h>

/* A correction may lose a rim this much wider than its own trim, as a circle is not a pixel's edge.
 */
enum { RIM_SLACK_PX = 2 };

#define LITTLE_OF_THE_PART 0.002

/* What one selection_make works with. */
struct choosing {
    const struct workspace *ws;
    const struct pupil_spec *spec;
    struct mask *valid;
    struct selection *selection;
};

static bool apply_mask(const struct choosing *job, struct mask **pixels, struct error *err)
{
    const struct mask *unmasked = job->selection->unmasked;
    return !unmasked || (mask_combine(job->ws, pixels, IN_BOTH, unmasked, err) &&
                         mask_measure(job->ws, *pixels, err) &&
                         ((*pixels)->pixels > 0 ||
                          error_set(err, ERR_NO_VALID_PIXELS,
                                    "the mask excludes every valid pixel; zero means excluded")));
}

static bool close_and_open(const struct choosing *job, struct mask **pixels, struct error *err)
{
    const struct workspace *ws = job->ws;
    const struct pupil_spec *spec = job->spec;
    return mask_close(ws, pixels, spec->close, err) &&
           (spec->open == 0 ||
            (mask_trim(ws, pixels, spec->open, err) && mask_dilate(ws, pixels, spec->open, err) &&
             mask_measure(ws, *pixels, err) &&
             ((*pixels)->pixels > 0 ||
              error_set(err, ERR_NO_VALID_PIXELS,
                        "open=%d leaves none of the %zu valid pixels; open less, or close first",
                        spec->open, job->valid->pixels))));
}

static bool choose_islands(const struct choosing *job, struct mask **pixels, struct error *err)
{
    const struct workspace *ws = job->ws;
    const struct pupil_spec *spec = job->spec;
    struct mask **others = &job->selection->other_pieces;
    if (spec->islands == ISLANDS_ALL && !spec->doubts_outline)
        return true;
    mask_release(*others);
    *others = spec->islands == ISLANDS_LARGEST ? mask_hold(*pixels) : NULL;
    return mask_choose_islands(ws, pixels, spec->islands, &job->selection->islands, err) &&
           (!*others ||
            (mask_choose_islands(ws, others, ISLANDS_PIECES, &(struct island_count){0}, err) &&
             mask_combine(ws, others, IN_FIRST_ONLY, *pixels, err)));
}

/* The steps before the trim. */
static bool choose(const struct choosing *job, struct mask *with_data, struct mask **pixels,
                   struct error *err)
{
    *pixels = mask_hold(with_data);
    return apply_mask(job, pixels, err) && close_and_open(job, pixels, err) &&
           choose_islands(job, pixels, err) && mask_dilate(job->ws, pixels, job->spec->dilate, err);
}

/* Takes back the pixels that close and dilate added. */
static bool keep_data(const struct choosing *job, struct mask **pixels,
                      const struct mask *with_data, struct error *err)
{
    return (job->spec->close == 0 && job->spec->dilate == 0) ||
           mask_combine(job->ws, pixels, IN_BOTH, with_data, err);
}

/* A trim goes by four neighbours, so along a diagonal it takes root two passes to move a pixel. */
static bool find_cut_off(const struct choosing *job, struct error *err)
{
    const struct losses *losses = &job->spec->losses;
    struct selection *selection = job->selection;
    selection->uncovered = mask_hold(losses->uncovered);
    selection->cut_off = mask_hold(selection->untrimmed);
    return mask_trim(job->ws, &selection->cut_off,
                     (int)ceil(M_SQRT2 * (losses->margin + RIM_SLACK_PX)), err) &&
           mask_combine(job->ws, &selection->cut_off, IN_BOTH, losses->uncovered, err);
}

/*
 * The islands are those of the part as it was before a correction cut it, so one search serves for
 * the pixels too. Options that reshape the mask, or keep one piece, act on each by itself.
 */
static bool choose_corrected(const struct choosing *job, struct mask **pixels, struct error *err)
{
    const struct pupil_spec *spec = job->spec;
    struct selection *selection = job->selection;
    bool apart =
        spec->close > 0 || spec->open > 0 || spec->dilate > 0 || spec->islands == ISLANDS_LARGEST;
    selection->with_data = mask_hold(job->valid);
    if ((apart && !choose(job, job->valid, pixels, err)) ||
        !mask_combine(job->ws, &selection->with_data, IN_EITHER, spec->losses.uncovered, err) ||
        !choose(job, selection->with_data, &selection->untrimmed, err) ||
        !keep_data(job, &selection->untrimmed, selection->with_data, err) ||
        !find_cut_off(job, err))
        return false;
    if (apart)
        return true;
    *pixels = mask_hold(selection->untrimmed);
    return mask_combine(job->ws, pixels, IN_BOTH, job->valid, err);
}

static bool choose_uncorrected(const struct choosing *job, struct mask **pixels, struct error *err)
{
    if (!choose(job, job->valid, pixels, err))
        return false;
    if (job->spec->trim == 0 && job->spec->losses.trim == 0)
        return true;
    job->selection->untrimmed = mask_hold(*pixels);
    return keep_data(job, &job->selection->untrimmed, job->valid, err);
}

/* A mask that cuts one piece into several does not make them several parts. */
static bool discount_masked_gaps(const struct choosing *job, struct error *err)
{
    struct selection *selection = job->selection;
    struct mask *unchanged = job->valid;
    struct island_count before;
    if (!selection->unmasked || selection->islands.pieces < 2)
        return true;
    if (!mask_choose_islands(job->ws, &unchanged, ISLANDS_ALL, &before, err))
        return false;
    selection->islands.pieces = min_int(selection->islands.pieces, before.pieces);
    return true;
}

/* Where the mask still lets pixels through at its own edge, it has only run out. */
static bool doubt_mask_edge(const struct choosing *job, struct warnings *warnings,
                            struct error *err)
{
    const struct workspace *ws = job->ws;
    const struct bitmask *stored = job->spec->mask;
    struct shift at = job->spec->mask_shift;
    struct extent size = mask_size(job->valid);
    struct region window = {.has_box = true,
                            .box = {{at.columns, at.columns + stored->width - 1},
                                    {at.rows, at.rows + stored->height - 1}}};
    if (at.columns <= 0 && at.rows <= 0 && window.box.columns.last >= size.width - 1 &&
        window.box.rows.last >= size.height - 1)
        return true;
    struct mask *within = mask_of_region(ws, &window, size, err), *beyond = mask_hold(job->valid),
                *beside = mask_hold(job->selection->unmasked);
    bool ok = within && mask_combine(ws, &beyond, IN_FIRST_ONLY, within, err) &&
              mask_dilate(ws, &beside, 1, err) && mask_combine(ws, &beside, IN_BOTH, beyond, err) &&
              mask_measure(ws, beside, err) && mask_measure(ws, beyond, err);
    if (ok && beside->pixels > 0 &&
        (double)beyond->pixels > LITTLE_OF_THE_PART * (double)job->valid->pixels)
        warning_add(warnings, WARN_MASK_UNPLACED,
                    "%zu pixels of the part lie off the mask's own window, and were left out",
                    beyond->pixels);
    mask_release(within);
    mask_release(beyond);
    mask_release(beside);
    return ok;
}

static bool refuse_empty(const struct choosing *job, struct error *err)
{
    return job->spec->trim > 0
               ? error_set(err, ERR_NO_VALID_PIXELS,
                           "trim=%d leaves none of the %zu valid pixels; trim less",
                           job->spec->trim, job->valid->pixels)
               : error_set(err, ERR_NO_VALID_PIXELS, "none of the %zu valid pixels is on the part",
                           job->valid->pixels);
}

bool selection_make(const struct workspace *ws, struct mask *valid, const struct pupil_spec *spec,
                    struct mask **pixels, struct selection *selection, struct warnings *warnings,
                    struct error *err)
{
    struct choosing job = {ws, spec, valid, selection};
    *pixels = NULL;
    if (!mask_measure(ws, valid, err))
        return false;
    if (valid->pixels == 0)
        return error_set(err, ERR_NO_VALID_PIXELS,
                         "the frame has no valid pixels: all %d x %d are marked as no data",
                         valid->bits.width, valid->bits.height);
    if ((spec->mask && !(selection->unmasked = mask_moved(ws, spec->mask, spec->mask_shift,
                                                          mask_size(valid), err))) ||
        !(spec->losses.uncovered ? choose_corrected : choose_uncorrected)(&job, pixels, err) ||
        (selection->untrimmed &&
         !mask_dilate(ws, &selection->untrimmed, min_int(spec->losses.trim, MOST_GROWTH_PX), err)))
        return false;
    if (spec->islands == ISLANDS_AUTO && selection->islands.dropped > 0)
        warning_add(warnings, WARN_SPECKS_DROPPED,
                    "specks apart from the part (%zu pixels) were left out",
                    selection->islands.dropped);
    return discount_masked_gaps(&job, err) &&
           (!spec->mask || doubt_mask_edge(&job, warnings, err)) &&
           mask_trim(ws, pixels, spec->trim, err) && keep_data(&job, pixels, valid, err) &&
           mask_measure(ws, *pixels, err) && ((*pixels)->pixels > 0 || refuse_empty(&job, err));
}

/* Each pixel takes the nearest of the source's. */
static bool project(const struct workspace *ws, struct mask **mask,
                    const struct projection *to_source, struct extent size, struct error *err)
{
    const struct bitmask *from = mask_fetch(ws, *mask, err);
    struct bitmask *to = from ? bitmask_new(size.width, size.height) : NULL;
    if (!to)
        return from && error_no_memory(err);
    for (int row = 0; row < size.height; row++)
        for (int column = 0; column < size.width; column++) {
            struct place at = projection_apply(to_source, column, row);
            double x = at.column + 0.5, y = at.row + 0.5;
            bool set = x >= 0 && x < from->width && y >= 0 && y < from->height &&
                       bitmask_at(from, (int)y, (int)x);
            bitmask_row(to, row)[column / 64] |= (uint64_t)set << column % 64;
        }
    mask_release(*mask);
    return (*mask = mask_adopt(to, err));
}

bool selection_project(const struct workspace *ws, struct selection *selection,
                       const struct projection *to_source, struct extent size, uint64_t *hash,
                       struct error *err)
{
    struct mask **masks[] = {&selection->untrimmed, &selection->uncovered, &selection->cut_off,
                             &selection->unmasked, &selection->other_pieces};
    mask_release(selection->with_data);
    selection->with_data = NULL;
    *hash = (selection->islands.dropped << 32 ^ selection->islands.in_specks << 16) +
            selection->islands.pieces;
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        if (*masks[i] && !project(ws, masks[i], to_source, size, err))
            return false;
        *hash = *hash * 31 + (*masks[i] ? bitmask_hash(&(*masks[i])->bits) : 0);
    }
    return true;
}

void selection_clear(struct selection *selection)
{
    mask_release(selection->untrimmed);
    mask_release(selection->with_data);
    mask_release(selection->uncovered);
    mask_release(selection->cut_off);
    mask_release(selection->unmasked);
    mask_release(selection->other_pieces);
    *selection = (struct selection){0};
}
