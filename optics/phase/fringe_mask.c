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

/* Counts need not fit across the part's edges, of which a thin dark line is none. */
static bool keep_inner(struct bitmask *marks, const struct bitmask *modulated)
{
    struct bitmask *inner = bitmask_copy(modulated);
    bool ok = inner && bitmask_close(inner, RIM_BLUR) && bitmask_trim(inner, 2 * RIM_BLUR);
    if (ok)
        bitmask_intersect(marks, inner);
    free(inner);
    return ok;
}

static void mark_saturated(struct bitmask *marks, const struct bitmask *among,
                           const struct stack *stack, bool value)
{
    for (int row = 0; row < stack->height; row++)
        for (struct span run = bitmask_next_run(among, row, 0); run.first <= run.last;
             run = bitmask_next_run(among, row, run.last + 1))
            for (int column = run.first; column <= run.last; column++)
                for (int frame = 0; frame < stack->frames; frame++)
                    if (count_at(stack, stack->type, frame, row, column) >= stack->full_scale)
                        bitmask_fill(marks, row, (struct span){column, column}, value);
}

/* Saturation takes the pixels of one phase, often with their modulation. Among many fringes those
 * are mere stripes, but among few they may be just a bump. */
static bool weigh_saturated(struct bitmask *unfit, const struct bitmask *modulated,
                            const struct stack *stack, bool few_fringes)
{
    if (!few_fringes) {
        mark_saturated(unfit, unfit, stack, false);
        return true;
    }
    struct bitmask *holes =
        islands_small_holes(modulated, (size_t)(2 * MOST_LOST * (double)bitmask_count(modulated)));
    if (!holes)
        return false;
    mark_saturated(unfit, holes, stack, true);
    free(holes);
    return true;
}

struct bitmask *fringe_mask_unfit(struct fringe_masks masks, const struct stack *stack,
                                  bool few_fringes)
{
    struct islands patches = {0};
    struct bitmask *unfit = bitmask_copy(masks.modulated);
    if (!unfit)
        return NULL;
    bitmask_subtract(unfit, masks.phased);
    bool is_mosaic = stack->frames == 1,
         ok = (bitmask_count(unfit) == 0 || keep_inner(unfit, masks.modulated)) &&
              weigh_saturated(unfit, masks.modulated, stack, few_fringes);
    if (ok && bitmask_count(unfit) == 0)
        return unfit;
    bitmask_vote(unfit, VOTE_ANY);
    ok = ok && islands_label(unfit, &patches);
    for (int i = 0; ok && i < patches.count; i++) {
        const struct island_run *run = &patches.runs[i];
        if (patches.runs[run->parent].pixels <= (is_mosaic ? HOT_PATCH_OF_MOSAIC : HOT_PATCH))
            bitmask_fill(unfit, run->row, (struct span){run->first, run->last}, false);
    }
    free(patches.runs);
    if (ok)
        return unfit;
    free(unfit);
    return NULL;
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
    if (!islands_drop_outer_specks(mask))
        return error_no_memory(err);
    double pixels = (double)bitmask_count(mask);
    if (pixels == 0)
        return error_set(err, ERR_NO_FRINGES,
                         "only scattered pixels are modulated; check that there are fringes, and "
                         "that they move");
    return has_circle || doubt_faint(masks, pixels, RIM_BLUR + trim, warnings) ||
           error_no_memory(err);
}
