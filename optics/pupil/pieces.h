/* The separate parts in one frame. */
#pragma once

#include "optics/base/error.h"
#include "optics/map/islands.h"

struct piece {
    int root; /* of its island */
    int pixels;
    struct bounds bounds;
};

/* Start zeroed, and release with pieces_clear. */
struct pieces {
    struct islands islands;
    struct piece *list; /* in reading order */
    int count;
    size_t in_specks; /* the pixels of islands too small to be parts */
};

/* Refuses a mask with more than `most`. */
bool pieces_find(struct pieces *pieces, const struct bitmask *mask, int most, struct error *err);

/* Keeps only what lies within one piece's bounds and is no other piece's. The mask is the one that
 * they were found in. */
void pieces_isolate(const struct pieces *pieces, int index, struct bitmask *mask);

/* Whether another piece runs so close along this one that a scratch may be all that parts them. */
bool pieces_adjoin(const struct pieces *pieces, int index, const struct bitmask *mask, bool *adjoin,
                   struct error *err);

/* Whether it narrows as parts that touch do. The mask is what pieces_isolate left of it. */
bool piece_has_waist(const struct piece *piece, const struct bitmask *isolated, bool *waisted,
                     struct error *err);

/* Whether the frame's edge seems to have cut some of it off. */
bool pieces_run_off(const struct pieces *pieces, int index, const struct bitmask *mask);

void pieces_clear(struct pieces *pieces);
