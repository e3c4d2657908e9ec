#include "optics/phase/fringe_mask.h"

#include "optics/map/islands.h"
#include "optics/map/morphology.h"
#include "optics/phase/quality.h"

#include <string.h>

/* A mosaic's phase is wrong where the nine pixels reach over the rim. */
enum { MOSAIC_TRIM = 2 };

/* So many pixels of faint fringes are a sharp rim's blur. Beyond, this share is a doubt. */
enum { RIM_BLUR = 2 };
#define MOST_FAINT 0.02

static void drop_spurs(struct bitmask *mask)
{
    bitmask_vote(mask, VOTE_ALL);
    bitmask_vote(mask, VOTE_ANY);
}

/* Where the light fades, the threshold would set the part's size, and hide its edge. */
static bool doubt_faint(struct fringe_masks masks, struct warnings *warnings)
{
    double pixels = (double)bitmask_count(masks.modulated);
    struct bitmask *beyond = bitmask_copy(masks.modulated);
    if (!beyond)
        return false;
    bitmask_unite(beyond, masks.phased);
    if ((double)bitmask_count(beyond) >
        (1 + MOST_FAINT) * pixels) { /* which spares most frames the rest */
        memcpy(beyond->words, masks.modulated->words, bitmask_bytes(beyond));
        for (int i = 0; i < RIM_BLUR; i++)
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
    }
    free(beyond);
    return true;
}

/* The median fills in dead pixels and dust, so each pixel must also have a phase of its own. */
static bool keep_phased(struct fringe_masks masks, struct warnings *warnings)
{
    size_t pixels = bitmask_count(masks.modulated);
    bitmask_intersect(masks.modulated, masks.phased);
    if (bitmask_count(masks.modulated) == pixels)
        return true;
    drop_spurs(masks.modulated);
    bool ok = islands_drop_specks(masks.modulated);
    doubt_lost(1 - (double)bitmask_count(masks.modulated) / (double)pixels,
               "its counts do not fit fringes", warnings);
    return ok;
}

bool fringe_mask_finish(struct fringe_masks masks, bool is_mosaic, bool has_circle,
                        struct warnings *warnings, struct error *err)
{
    bitmask_vote(masks.modulated, VOTE_MOST); /* a 3 x 3 median of the modulation */
    drop_spurs(masks.modulated);
    if (!islands_drop_specks(masks.modulated) || (!has_circle && !doubt_faint(masks, warnings)))
        return error_no_memory(err);
    for (int i = 0; is_mosaic && i < MOSAIC_TRIM; i++)
        bitmask_vote(masks.modulated, VOTE_ALL);
    return (keep_phased(masks, warnings) || error_no_memory(err)) &&
           (bitmask_count(masks.modulated) > 0 ||
            error_set(err, ERR_NO_FRINGES,
                      "only scattered pixels are modulated; check that there are fringes, and that "
                      "they move"));
}
