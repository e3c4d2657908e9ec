/* Choosing the part's pixels on the camera's grid: the mask, the islands and the trim. */
#pragma once

#include "optics/base/warning.h"
#include "optics/map/warp.h"
#include "optics/pupil/pupil_spec.h"

/* What the frame showed of the part before it was cut down. Start zeroed; any mask may be NULL. */
struct selection {
    struct bitmask *untrimmed;    /* before the trim and any correction, if they took anything */
    struct bitmask *with_data;    /* the frame's pixels before a correction */
    struct bitmask *uncovered;    /* those that it lost */
    struct bitmask *cut_off;      /* those that it lost deeper in than its own trim explains */
    struct bitmask *unmasked;     /* the stored mask, on this grid */
    struct bitmask *other_pieces; /* the pieces that islands=largest dropped */
    struct island_count islands;
};

/* Takes the spec's steps as far as the trim. None gives a pixel data. *pixels may be a view of
 * `valid`; the caller frees it and calls selection_clear, after a failure too. */
bool selection_make(const struct bitmask *valid, const struct pupil_spec *spec,
                    struct bitmask **pixels, struct selection *selection, struct warnings *warnings,
                    struct error *err);

/*
 * Moves its masks to a grid of this size, and gives their hash. `to_source` leads from there to
 * the present one. False when memory runs out.
 */
bool selection_project(struct selection *selection, const struct projection *to_source,
                       struct extent size, uint64_t *hash);

void selection_clear(struct selection *selection);
