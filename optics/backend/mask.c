#include "optics/backend/mask.h"

#include <stdlib.h>
#include <string.h>

/* Specks that together hold more of the pixels than this may well be the part, badly measured. */
#define MOST_DROPPED 0.1

struct mask *mask_without_words(struct extent size, struct error *err)
{
    struct mask *mask = malloc(sizeof *mask + size.height * sizeof *mask->extents);
    if (!mask) {
        error_no_memory(err);
        return NULL;
    }
    *mask = (struct mask){
        {size.width, size.height, bitmask_stride(size.width), .serial = next_serial()},
        .users = 1,
        .extents = (struct span *)(mask + 1)};
    return mask;
}

struct mask *mask_hold(struct mask *mask)
{
    if (mask)
        __atomic_add_fetch(&mask->users, 1, __ATOMIC_RELAXED);
    return mask;
}

void mask_release(struct mask *mask)
{
    if (!mask || __atomic_sub_fetch(&mask->users, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    if (mask->bits.on_device)
        mask->free_on_device(mask);
    free(mask->on_host);
    free(mask);
}

struct mask *mask_new(const struct workspace *ws, struct extent size, struct error *err)
{
    return ws->backend->masks->create(ws->lane, size, err);
}

/* The mask, or NULL if it has not been written. */
static struct mask *if_written(struct mask *mask, bool written)
{
    if (!written)
        mask_release(mask);
    return written ? mask : NULL;
}

static bool replace(struct mask **mask, struct mask *to, bool written)
{
    mask_release(written ? *mask : to);
    if (written)
        *mask = to;
    return written;
}

struct mask *mask_of_region(const struct workspace *ws, const struct region *region,
                            struct extent size, struct error *err)
{
    struct mask *to = mask_new(ws, size, err);
    return if_written(to, to && ws->backend->masks->keep(ws->lane, NULL, region, to, err));
}

struct mask *mask_moved(const struct workspace *ws, const struct bitmask *from, struct shift shift,
                        struct extent size, struct error *err)
{
    struct mask *to = mask_new(ws, size, err);
    return if_written(to, to && ws->backend->masks->move(ws->lane, from, shift, to, err));
}

struct mask *mask_adopt(struct bitmask *bits, struct error *err)
{
    struct mask *mask =
        bits ? mask_without_words((struct extent){bits->width, bits->height}, err) : NULL;
    if (!mask) {
        free(bits);
        return NULL;
    }
    mask->on_host = bits;
    mask->bits.words = bits->words;
    return mask;
}

struct bitmask *mask_copy(const struct workspace *ws, struct mask *mask, struct error *err)
{
    const struct bitmask *bits = &mask->bits;
    struct bitmask *copy =
        bits->words ? bitmask_copy(bits) : bitmask_unwritten(bits->width, bits->height);
    if (copy ? bits->words || ws->backend->masks->fetch(ws->lane, bits, copy->words, err)
             : error_no_memory(err))
        return copy;
    free(copy);
    return NULL;
}

const struct bitmask *mask_fetch(const struct workspace *ws, struct mask *mask, struct error *err)
{
    if (!mask->on_host && (mask->on_host = mask_copy(ws, mask, err)))
        mask->bits.words = mask->on_host->words;
    return mask->on_host ? &mask->bits : NULL;
}

bool mask_measure(const struct workspace *ws, struct mask *mask, struct error *err)
{
    return mask->is_measured || ws->backend->masks->measure(ws->lane, mask, err);
}

bool mask_share(const struct workspace *ws, struct mask **mask, struct error *err)
{
    struct mask *own = *mask;
    if (!mask_measure(ws, own, err))
        return false;
    if (!own->bits.on_device)
        return true;
    struct mask *shared = mask_adopt(mask_copy(ws, own, err), err);
    if (shared) {
        shared->bits.serial = own->bits.serial;
        shared->pixels = own->pixels;
        shared->runs = own->runs;
        shared->hash = own->hash;
        memcpy(shared->extents, own->extents, own->bits.height * sizeof *own->extents);
        mask_note_measured(shared);
    }
    return replace(mask, shared, shared);
}

bool mask_compare(const struct workspace *ws, struct mask *a, struct mask *b, bool *equal,
                  struct error *err)
{
    *equal = a->bits.width == b->bits.width && a->bits.height == b->bits.height;
    if (!*equal || (a->on_host && b->on_host)) {
        *equal = *equal && bitmask_equal(&a->bits, &b->bits);
        return true;
    }
    struct mask *differences = mask_hold(a);
    bool ok =
        mask_combine(ws, &differences, IN_ONE_ONLY, b, err) && mask_measure(ws, differences, err);
    *equal = ok && differences->pixels == 0;
    mask_release(differences);
    return ok;
}

bool mask_trace(const struct workspace *ws, const struct mask *mask, struct ray *rays, int count,
                struct error *err)
{
    return (mask->on_host ? &cpu_mask_ops : ws->backend->masks)
        ->trace(ws->lane, &mask->bits, rays, count, err);
}

bool mask_holds_centre(const struct workspace *ws, const struct mask *mask,
                       const struct circle *circle, bool *holds, struct error *err)
{
    struct ray centre = {(int)lround(circle->cy), (int)lround(circle->cx), 0, 0, 1};
    bool ok = mask_trace(ws, mask, &centre, 1, err);
    *holds = centre.length == 0;
    return ok;
}

/* Most parts have no hole, which spares fetching the mask. */
bool mask_hole_radius(const struct workspace *ws, struct mask *mask, const struct circle *circle,
                      double *radius, struct error *err)
{
    const struct bitmask *bits = NULL;
    bool is_solid, ok = mask_holds_centre(ws, mask, circle, &is_solid, err) &&
                        (is_solid || (bits = mask_fetch(ws, mask, err)));
    *radius = bits ? circle_hole_radius(circle, bits) : 0;
    return ok;
}

bool mask_enclosing_circle(const struct mask *mask, double aspect, struct circle *circle,
                           struct error *err)
{
    return circle_enclosing_rows(mask->extents, mask->bits.height, aspect, circle) ||
           error_no_memory(err);
}

/* Puts in the place of *mask what an operation writes, given `from` and these arguments. */
#define REPLACE_BY(operation, from, ...)                                                           \
    struct mask *to = mask_new(ws, mask_size(*mask), err);                                         \
    return replace(mask, to,                                                                       \
                   to && ws->backend->masks->operation(ws->lane, from, __VA_ARGS__, to, err))

bool mask_combine(const struct workspace *ws, struct mask **mask, enum combination how,
                  const struct mask *other, struct error *err)
{
    REPLACE_BY(combine, &(*mask)->bits, how, &other->bits);
}

bool mask_keep(const struct workspace *ws, struct mask **mask, const struct region *region,
               struct error *err)
{
    if (!region->has_box && !region->has_circle && region->inner_radius <= PUPIL_SLACK_PX)
        return true;
    REPLACE_BY(keep, &(*mask)->bits, region);
}

static bool by_neighbours(const struct workspace *ws, struct mask **mask, int passes, bool grow,
                          struct error *err)
{
    REPLACE_BY(by_neighbours, &(*mask)->bits, passes, grow);
}

bool mask_trim(const struct workspace *ws, struct mask **mask, int passes, struct error *err)
{
    return passes == 0 || by_neighbours(ws, mask, passes, false, err);
}

bool mask_dilate(const struct workspace *ws, struct mask **mask, int passes, struct error *err)
{
    return passes == 0 || by_neighbours(ws, mask, passes, true, err);
}

bool mask_keep_centres(const struct workspace *ws, struct mask **mask, struct extent box,
                       struct error *err)
{
    REPLACE_BY(by_boxes, &(*mask)->bits, box, false);
}

bool mask_cover_boxes(const struct workspace *ws, struct mask **mask, struct extent box,
                      struct error *err)
{
    REPLACE_BY(by_boxes, &(*mask)->bits, box, true);
}

/* Adds a margin on every side, or takes one off if it is negative. */
static bool add_margin(const struct workspace *ws, struct mask **mask, int margin,
                       struct error *err)
{
    struct extent size = mask_size(*mask);
    struct mask *to =
        mask_moved(ws, &(*mask)->bits, (struct shift){margin, margin},
                   (struct extent){size.width + 2 * margin, size.height + 2 * margin}, err);
    return replace(mask, to, to);
}

bool mask_close(const struct workspace *ws, struct mask **mask, int passes, struct error *err)
{
    return passes == 0 ||
           (add_margin(ws, mask, passes, err) && mask_dilate(ws, mask, passes, err) &&
            mask_trim(ws, mask, passes, err) && add_margin(ws, mask, -passes, err));
}

bool mask_choose_islands(const struct workspace *ws, struct mask **mask, enum islands_choice choice,
                         struct island_count *count, struct error *err)
{
    struct mask *to = mask_new(ws, mask_size(*mask), err);
    bool ok = to && ws->backend->masks->choose_islands(ws->lane, *mask, choice, to, count, err);
    if (ok && choice == ISLANDS_AUTO && (double)count->dropped > MOST_DROPPED * (double)count->all)
        count->dropped = 0;
    replace(mask, to, ok && count->dropped > 0);
    return ok;
}

bool mask_find_holes(const struct workspace *ws, struct mask **mask, size_t most_pixels,
                     struct error *err)
{
    REPLACE_BY(find_holes, *mask, most_pixels);
}
