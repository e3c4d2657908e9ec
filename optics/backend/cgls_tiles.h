/* Where a tile's reads fall in an image, so that no pixel has to work that out or check it. */
#pragma once

#include "optics/backend/cgls.h"

#include <stdalign.h>

/* A tile copies the piece that it will read, four floats at a time. With square pixels, any fits in
 * this. */
enum { PIECE_WIDTH = 52, PIECE_HEIGHT = 48, QUAD = 4 };

/* How one tile reads an image through one flat view. */
struct tile_view {
    alignas(16) short flat_view;
    short image; /* among cgls.images */
    bool direct; /* each pixel reads one of the image's */
    signed char quads;
    short rows; /* wide enough to leave no padding, which would be copied unwritten */
    int start;  /* if direct, the index that the first pixel reads; else the piece's left */
    union {
        struct {
            short across, down;
        } steps; /* if direct, from one pixel's index to the next's */
        int top;
    };
};

SHARED_INLINE struct tile_view tile_view_of(const struct cgls *cgls, enum cgls_step step, int index,
                                            int left, int top)
{
    const float half = (CGLS_TILE - 1) / 2.0F, rounding = 0.05F;
    const struct warp *warp = &cgls->flat_views[index].warp;
    const struct affine *map = step == STEP_MAPS ? &warp->to_source : &warp->to_target;
    int which = step == STEP_MAPS ? index / 2 : cgls->flat_views[index].flat,
        width = cgls->extent.width;
    struct point first = affine_apply(map, (float)left, (float)top),
                 last =
                     affine_apply(map, (float)(left + CGLS_TILE - 1), (float)(top + CGLS_TILE - 1));
    struct tile_view view = {};
    view.flat_view = (short)index;
    view.image = (short)((cgls_source(cgls, step, which, index) - cgls->images) / cgls_size(cgls));
    view.direct = warp->whole && fabsf(map->xx) + fabsf(map->xy) == 1 &&
                  fabsf(map->yx) + fabsf(map->yy) == 1 &&
                  extent_holds(cgls->extent, (int)first.x, (int)first.y) &&
                  extent_holds(cgls->extent, (int)last.x, (int)last.y);
    if (view.direct) {
        view.start = (int)first.y * width + (int)first.x;
        view.steps.across = (short)((int)map->yx * width + (int)map->xx);
        view.steps.down = (short)((int)map->yy * width + (int)map->xy);
        return view;
    }
    /* From the first tap of the pixel that reads least far, to the third of the one that reads
     * furthest. */
    struct point centre = affine_apply(map, (float)left + half, (float)top + half),
                 reach = step == STEP_MAPS ? (struct point){1, 1} : warp->reach;
    float across = half * (fabsf(map->xx) + fabsf(map->xy)) + rounding,
          down = half * (fabsf(map->yx) + fabsf(map->yy)) + rounding;
    view.start = (floor_int(centre.x - across - reach.x) + 1) & -QUAD;
    view.top = floor_int(centre.y - down - reach.y) + 1;
    view.quads =
        (signed char)((floor_int(centre.x + across - reach.x) + 3 - view.start) / QUAD + 1);
    view.rows = (short)(floor_int(centre.y + down - reach.y) + 4 - view.top);
    return view;
}

/* Whether each piece that this warp reads fits in PIECE_WIDTH x PIECE_HEIGHT. Only a turn or a
 * shift of square pixels is sure to. */
static inline bool pieces_fit(const struct warp *warp)
{
    const struct affine *map = &warp->to_source;
    return fmaxf(fmaxf(warp->reach.x, warp->reach.y),
                 fmaxf(fabsf(map->xx) + fabsf(map->xy), fabsf(map->yx) + fabsf(map->yy))) < 1.42F;
}
