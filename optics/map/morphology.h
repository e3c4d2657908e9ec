/* Growing and shrinking masks. Beyond the frame every pixel is clear. */
#pragma once

#include "optics/map/bitmask.h"

/* Those that can return false do so when memory runs out. */

/* Each pass drops the pixels with a clear neighbour among their four. */
bool bitmask_trim(struct bitmask *mask, int passes);

/* Each pass adds the pixels with a set neighbour among their four. */
bool bitmask_dilate(struct bitmask *mask, int passes);

enum vote { VOTE_ANY = 1, VOTE_MOST = 5, VOTE_ALL = 9 };

/* Sets a pixel if so many of the nine around it are set, and clears it otherwise. */
void bitmask_vote(struct bitmask *mask, enum vote needed);

/*
 * Keeps the pixels at the centre of a wholly set box. An even side reaches further right or down.
 */
void bitmask_keep_centres(struct bitmask *mask, int width, int height);

/* Sets the whole box of each of those centres. */
void bitmask_cover_boxes(struct bitmask *centres, int width, int height);

/*
 * The most columns, up to `most`, of a wholly set box that is square on pixels of this aspect.
 * Negative when memory runs out.
 */
int bitmask_largest_square(const struct bitmask *mask, double aspect, int most);
