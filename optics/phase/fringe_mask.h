/* Which pixels of a stack or a mosaic are the part. */
#pragma once

#include "optics/backend/demodulation.h"
#include "optics/base/error.h"
#include "optics/base/warning.h"
#include "optics/map/bitmask.h"

struct fringe_masks {
    struct bitmask *modulated, *phased; /* by is_modulated and has_phase */
    double unmodulated;                 /* the share of the part that the first is known to lack */
};

/* The patches, each with a border, that are saturated or do not fit, and are too large for hot
 * counts. The stack is in the host's memory. The mask starts as NULL, and may stay so; free it.
 * False when memory runs out. */
bool fringe_mask_unfit(struct fringe_masks masks, const struct stack *stack, bool few_fringes,
                       struct bitmask **unfit);

/* Makes the first mask the part's. Faint fringes outside it are no doubt if its circle was given.
 */
bool fringe_mask_finish(struct fringe_masks masks, bool is_mosaic, bool has_circle,
                        struct warnings *warnings, struct error *err);
