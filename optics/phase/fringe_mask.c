#include "optics/phase/fringe_mask.h"

#include "optics/map/islands.h"
#include "optics/map/morphology.h"

#include <math.h>
#include <stdlib.h>

/* A mosaic's phase is wrong where the nine pixels reach over the rim. */
enum { MOSAIC_TRIM = 2 };

/* So many pixels of faint fringes are a sharp rim's blur. Beyond, this share is a doubt. */
enum { RIM_BLUR = 2 };
#define MOST_FAINT 0.02

#define MOST_LOST 0.02

/* A hot count costs a stack one pixel, and a mosaic nine. These are two of each, with a border. */
enum { HOT_PATCH = 2 * 3 * 3, HOT_PATCH_OF_MOSAIC = 2 * 5 * 5 };

static void drop_spurs(struct bitmask *mask)
{
    bitmask_vote(mask, VOTE_ALL);
    bitmask_vote(mask, VOTE_ANY);
}

/* Where the light fades, the threshold would set the part's size, and hide its edge. */
static bool doubt_faint(struct fringe_masks masks, double pixels, int rim,
                        struct warnings *warnings)
{
    if ((double)bitmask_count(masks.phased) <= (1 + MOST_FAINT) * pixels)
        return true; /* which spares most frames the rest */
    struct bitmask *beyond = bitmask_copy(masks.modulated);
    if (!beyond)
        return false;
    for (int i = 0; i < rim; i++)
        bitmask_vote(beyond, VOTE_ANY);
    bitmask_invert(beyond);
    bitmask_intersect(beyond, masks.phased);
    drop_spurs(beyond);
    double share = (double)bitmask_count(beyond) / pixels;
    if (share > MOST_FAINT)
        warning_add(warnings, WARN_FAINT_FRINGES,
                    "fringes too faint for min_modulation cover another %.0f%% of the area "
                    "that was measured",
                    100 * share);
    free(beyond);
    return true;
}

static bool is_near(const struct bitmask *mask, int row, int column)
{
    if (bitmask_holds(mask, row, column))
        return true;
    UNROLLED
    for (int down = -RIM_BLUR; down <= RIM_BLUR; down++)
        UNROLLED
    for (int across = abs(down) - RIM_BLUR; across <= RIM_BLUR - abs(down); across++)
        if (bitmask_holds(mask, row + down, column + across))
            return true;
    return false;
}

/* Counts need not fit across the part's edges, of which a thin dark line is none. Most pixels that
 * do not fit are at the rim, which the farthest four places show. */
static bool is_inner(const struct bitmask *modulated, int row, int column)
{
    enum { REACH = 3 * RIM_BLUR };
    bool inner = is_near(modulated, row, column - REACH) &&
                 is_near(modulated, row, column + REACH) &&
                 is_near(modulated, row - REACH, column) && is_near(modulated, row + REACH, column);
    for (int down = -REACH; inner && down <= REACH; down++)
        for (int across = abs(down) - REACH; inner && across <= REACH - abs(down); across++)
            inner = is_near(modulated, row + down, column + across);
    return inner;
}

static bool is_saturated(const struct stack *stack, int row, int column)
{
    for (int frame = 0; frame < stack->frames; frame++)
        if (count_at(stack, stack->type, frame, row, column) >= stack->full_scale)
            return true;
    return false;
}

/* Most frames have no marks, and need no mask for them. */
static bool mark(struct bitmask **marks, const struct stack *stack, int row, int column)
{
    if (!*marks && !(*marks = bitmask_new(stack->width, stack->height)))
        return false;
    bitmask_fill(*marks, row, (struct span){column, column}, true);
    return true;
}

static bool mark_unphased(struct bitmask **marks, struct fringe_masks masks,
                          const struct stack *stack, bool even_saturated)
{
    for (int row = 0, stride = masks.phased->stride; row < stack->height; row++) {
        const uint64_t *modulated = bitmask_row(masks.modulated, row),
                       *phased = bitmask_row(masks.phased, row);
        for (int i = 0; i < stride; i++)
            for (uint64_t bits = modulated[i] & ~phased[i]; bits; bits &= bits - 1) {
                int column = 64 * i + __builtin_ctzll(bits);
                if (is_inner(masks.modulated, row, column) &&
                    (even_saturated || !is_saturated(stack, row, column)) &&
                    !mark(marks, stack, row, column))
                    return false;
            }
    }
    return true;
}

static bool has_gaps(const struct bitmask *mask)
{
    for (int row = 0; row < mask->height; row++)
        if (bitmask_next_run(mask, row, 0).last < bitmask_extent(mask, row).last)
            return true;
    return false;
}

static bool mark_saturated_holes(struct bitmask **marks, const struct bitmask *modulated,
                                 const struct stack *stack)
{
    struct bitmask *holes =
        islands_small_holes(modulated, (size_t)(2 * MOST_LOST * (double)bitmask_count(modulated)));
    bool ok = holes != NULL;
    for (int row = 0; ok && row < stack->height; row++)
        for (struct span run = bitmask_next_run(holes, row, 0); run.first <= run.last;
             run = bitmask_next_run(holes, row, run.last + 1))
            for (int column = run.first; ok && column <= run.last; column++)
                ok = !is_saturated(stack, row, column) || mark(marks, stack, row, column);
    free(holes);
    return ok;
}

/* Saturation takes the pixels of one phase, often with their modulation. Among many fringes those
 * are mere stripes, but among few they may be just a bump. */
bool fringe_mask_unfit(struct fringe_masks masks, const struct stack *stack, bool few_fringes,
                       struct bitmask **unfit)
{
    if (!mark_unphased(unfit, masks, stack, few_fringes) ||
        (few_fringes && has_gaps(masks.modulated) &&
         !mark_saturated_holes(unfit, masks.modulated, stack)))
        return false;
    if (!*unfit)
        return true;
    struct islands patches = {0};
    bitmask_vote(*unfit, VOTE_ANY);
    bool is_mosaic = stack->frames == 1, ok = islands_label(*unfit, &patches);
    for (int i = 0; ok && i < patches.count; i++) {
        const struct island_run *run = &patches.runs[i];
        if (patches.runs[run->parent].pixels <= (is_mosaic ? HOT_PATCH_OF_MOSAIC : HOT_PATCH))
            bitmask_fill(*unfit, run->row, (struct span){run->first, run->last}, false);
    }
    free(patches.runs);
    return ok;
}

bool fringe_mask_finish(struct fringe_masks masks, bool is_mosaic, bool has_circle,
                        struct warnings *warnings, struct error *err)
{
    struct bitmask *mask = masks.modulated;
    int trim = is_mosaic ? MOSAIC_TRIM : 0;
    bitmask_vote(mask, VOTE_MOST); /* a 3 x 3 median of the modulation */
    for (int i = 0; i < trim; i++)
        bitmask_vote(mask, VOTE_ALL);

    /* The median fills in dead pixels and dust, so each pixel must also have a phase of its own. */
    double modulated = (double)bitmask_count(mask);
    bitmask_intersect(mask, masks.phased);
    double lost = 1 - (1 - fmin(masks.unmodulated, 1)) * (double)bitmask_count(mask) / modulated;
    if (lost > MOST_LOST)
        warning_add(
            warnings, WARN_PHASE_LOST,
            "%.1f%% of the part has no phase, as it is saturated or its counts do not fit fringes",
            100 * lost);
    drop_spurs(mask);
    if (!islands_keep(mask, ISLANDS_AUTO))
        return error_no_memory(err);
    double pixels = (double)bitmask_count(mask);
    if (pixels == 0)
        return error_set(err, ERR_NO_FRINGES,
                         "only scattered pixels are modulated; check that there are fringes, and "
                         "that they move");
    return has_circle || doubt_faint(masks, pixels, RIM_BLUR + trim, warnings) ||
           error_no_memory(err);
}
