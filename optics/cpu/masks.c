/* The CPU's operations on masks, which are those of optics/map. They have no use for their lane. */
#include "optics/backend/mask.h"
#include "optics/map/morphology.h"

#include <string.h>

static struct mask *create(struct backend_lane *lane, struct extent size, struct error *err)
{
    (void)lane;
    struct bitmask *bits = bitmask_unwritten(size.width, size.height);
    return bits || error_no_memory(err) ? mask_adopt(bits, err) : NULL;
}

static struct bitmask *copied(const struct bitmask *from, struct mask *to)
{
    memcpy(to->bits.words, from->words, bitmask_bytes(from));
    return &to->bits;
}

static bool measure(struct backend_lane *lane, struct mask *mask, struct error *err)
{
    (void)lane, (void)err;
    mask->pixels = bitmask_count(&mask->bits);
    mask->hash = bitmask_hash(&mask->bits);
    for (int row = 0; row < mask->bits.height; row++)
        mask->extents[row] = bitmask_extent(&mask->bits, row);
    mask_note_measured(mask);
    return true;
}

static bool trace(struct backend_lane *lane, const struct bitmask *mask, struct ray *rays,
                  int count, struct error *err)
{
    (void)lane, (void)err;
    for (struct ray *ray = rays; ray < rays + count; ray++)
        for (int i = 0; i < ray->length; i++)
            if (ray_meets(ray, i, mask))
                ray->length = i;
    return true;
}

static bool combine(struct backend_lane *lane, const struct bitmask *a, enum combination how,
                    const struct bitmask *b, struct mask *to, struct error *err)
{
    (void)lane, (void)err;
    bitmask_combine(a, how, b, &to->bits);
    return true;
}

static bool move(struct backend_lane *lane, const struct bitmask *from, struct shift shift,
                 struct mask *to, struct error *err)
{
    (void)lane, (void)err;
    bitmask_move(from, shift, &to->bits);
    return true;
}

static bool keep(struct backend_lane *lane, const struct bitmask *from, const struct region *region,
                 struct mask *to, struct error *err)
{
    (void)lane, (void)err;
    struct bitmask *bits = from ? copied(from, to) : &to->bits;
    if (!from) {
        memset(bits->words, 0, bitmask_bytes(bits));
        bitmask_invert(bits);
    }
    for (int row = 0; row < bits->height; row++) {
        bitmask_keep(bits, row, region_span(region, row, bits->width));
        bitmask_fill(bits, row, region_hole(region, row, bits->width), false);
    }
    return true;
}

static bool by_neighbours(struct backend_lane *lane, const struct bitmask *from, int passes,
                          bool grow, struct mask *to, struct error *err)
{
    (void)lane;
    return (grow ? bitmask_dilate : bitmask_trim)(copied(from, to), passes) || error_no_memory(err);
}

static bool by_boxes(struct backend_lane *lane, const struct bitmask *from, struct extent box,
                     bool grow, struct mask *to, struct error *err)
{
    (void)lane, (void)err;
    (grow ? bitmask_cover_boxes : bitmask_keep_centres)(copied(from, to), box.width, box.height);
    return true;
}

static bool choose_islands(struct backend_lane *lane, struct mask *from, enum islands_choice choice,
                           struct mask *to, struct island_count *count, struct error *err)
{
    (void)lane;
    return islands_choose(&from->bits, choice, &to->bits, count) || error_no_memory(err);
}

static bool find_holes(struct backend_lane *lane, struct mask *from, size_t most_pixels,
                       struct mask *to, struct error *err)
{
    (void)lane;
    return islands_find_holes(&from->bits, most_pixels, &to->bits) || error_no_memory(err);
}

const struct mask_ops cpu_mask_ops = {create,   NULL,           measure,   trace,
                                      combine,  move,           keep,      by_neighbours,
                                      by_boxes, choose_islands, find_holes};
