/*
 * Whether a frame's values are all heights of the part. The fit has read every pixel already, and
 * what it leaves shows if there can be a jump anywhere; so a clean frame is not read again.
 */
#pragma once

#include "optics/fit/part.h"
#include "optics/screen/padding.h"

struct screening {
    const struct frame
        *frame; /* as it came, in the host's memory; an interferogram's has no pixels */
    bool finds_padding;
    bool allows_wrapped; /* with a doubt, and not a refusal */
    double fringe_nm;    /* the height of one fringe, or NaN */

    /* NULL unless the frame has been unwrapped. The count for the whole frame becomes the pupil's.
     */
    size_t *breaks;
    bool has_islands; /* which were moved apart in unwrapping */

    /* The outcome. A padded frame is not checked further: screen it again without that value. */
    bool padded;
    struct padding padding;
    bool padded_roughly; /* in this round or an earlier one; it is a doubt in the last */
};

/* Looks only for padding along the frame's own edges, which needs no fit. */
void screen_edges(struct screening *screening);

/* The analysis is of that frame or a corrected one, with the frame as fit_spec.probed. */
bool screen_fitted(struct screening *screening, const struct analysis *analysis, struct error *err);

/* For scattered points, among which a mark for no data is refused. `level` has been taken off them.
 */
bool screen_cloud(const struct screening *screening, double level, const struct analysis *analysis,
                  struct error *err);

/* For a frame whose heights are all the same. */
void screen_doubt_relief(struct warnings *warnings);
