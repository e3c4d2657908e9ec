/* Choosing the part's pixels on the camera's grid: the mask, the islands and the trim. */
#pragma once

#include "optics/backend/mask.h"
#include "optics/base/warning.h"
#include "optics/pupil/pupil_spec.h"

/* What the frame showed of the part before it was cut down. Start zeroed; any mask may be NULL. */
struct selection {
    struct mask *untrimmed;    /* before the trim and any correction, if they took anything */
    struct mask *with_data;    /* the frame's pixels before a correction */
    struct mask *uncovered;    /* those that it lost */
    struct mask *cut_off;      /* those that it lost deeper in than its own trim explains */
    struct mask *unmasked;     /* the stored mask, on this grid */
    struct mask *other_pieces; /* the pieces that islands=largest dropped */
    struct island_count islands;
};

/* Takes the spec's steps as far as the trim, and measures the outcome. None gives a pixel data. The
 * caller releases *pixels and calls selection_clear, after a failure too. */
bool selection_make(const struct workspace *ws, struct mask *valid, const struct pupil_spec *spec,
                    struct mask **pixels, struct selection *selection, struct warnings *warnings,
                    struct error *err);

/* Moves its masks to a grid of this size, and gives their hash. `to_source` leads from there to the
 * present one. */
bool selection_project(const struct workspace *ws, struct selection *selection,
                       const struct projection *to_source, struct extent size, uint64_t *hash,
                       struct error *err);

void selection_clear(struct selection *selection);
