#include "optics/phase/fringe_mask.h"

#include "optics/map/islands.h"
#include "optics/map/morphology.h"

#include <math.h>

/* A mosaic's phase is wrong where the nine pixels reach over the rim. */
enum { MOSAIC_TRIM = 2 };

/* So many pixels of faint fringes are a sharp rim's blur. Beyond, this share is a doubt. */
enum { RIM_BLUR = 2 };
#define MOST_FAINT 0.02

#define MOST_LOST 0.02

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
    if (!islands_drop_specks(mask))
        return error_no_memory(err);
    double pixels = (double)bitmask_count(mask);
    if (pixels == 0)
        return error_set(err, ERR_NO_FRINGES,
                         "only scattered pixels are modulated; check that there are fringes, and "
                         "that they move");
    return has_circle || doubt_faint(masks, pixels, RIM_BLUR + trim, warnings) ||
           error_no_memory(err);
}
