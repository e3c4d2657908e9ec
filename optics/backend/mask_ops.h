/* A back end's operations on masks. Those in optics/cpu/masks.c define the answers. Use them
 * through optics/backend/mask.h. */
#pragma once

#include "optics/backend/backend.h"
#include "optics/map/islands.h"
#include "optics/map/region.h"

/*
 * A set of pixels, as a value: once written it never changes, and it counts its users. On a GPU it
 * lies in the card's memory, and only its own lane may use it until it has been shared.
 */
struct mask {
    struct bitmask bits; /* for the back end's operations; the host reads them through mask_fetch */
    int users;           /* changed atomically */
    struct bitmask *on_host;   /* which owns bits.words */
    struct backend_lane *lane; /* which owns bits.on_device, and this frees them from any thread */
    void (*free_on_device)(struct mask *mask);

    /* From mask_measure. */
    bool is_measured;
    size_t pixels;
    size_t runs;   /* along its rows, if the back end has a use for them */
    uint64_t hash; /* equal for equal masks, on one back end */
    struct bounds bounds;
    struct span *extents; /* of each row */
};

/* For a back end: a mask with one user, and no words yet. NULL on failure. */
struct mask *mask_without_words(struct extent size, struct error *err);

/* Each accepts NULL. */
struct mask *mask_hold(struct mask *mask);
void mask_release(struct mask *mask);

SHARED_INLINE struct extent mask_size(const struct mask *mask)
{
    return (struct extent){mask->bits.width, mask->bits.height};
}

/* As many rays as one call traces. */
enum { MOST_RAYS = 40 };

/* What is read may be the host's, if one serial is always the same bits. `to` comes from `create`,
 * and has the same size unless that is said. An operation may return before it has run. */
struct mask_ops {
    /* Its bits are yet to be written. NULL on failure. */
    struct mask *(*create)(struct backend_lane *lane, struct extent size, struct error *err);
    /* Only for a device with memory of its own. */
    bool (*fetch)(struct backend_lane *lane, const struct bitmask *mask, uint64_t *words,
                  struct error *err);

    /* Sets its pixels, runs, hash and extents, and calls mask_note_measured. */
    bool (*measure)(struct backend_lane *lane, struct mask *mask, struct error *err);

    /* Shortens each ray to the clear pixels that it starts with. */
    bool (*trace)(struct backend_lane *lane, const struct bitmask *mask, struct ray *rays,
                  int count, struct error *err);

    /* These are the functions of like names in optics/map. */
    bool (*combine)(struct backend_lane *lane, const struct bitmask *a, enum combination how,
                    const struct bitmask *b, struct mask *to, struct error *err);
    bool (*move)(struct backend_lane *lane, const struct bitmask *from, struct shift shift,
                 struct mask *to, struct error *err); /* of any size */

    /* The pixels within a region. With no mask, all of them. */
    bool (*keep)(struct backend_lane *lane, const struct bitmask *from, const struct region *region,
                 struct mask *to, struct error *err);

    /* Trims, or dilates. */
    bool (*by_neighbours)(struct backend_lane *lane, const struct bitmask *from, int passes,
                          bool grow, struct mask *to, struct error *err);

    /* Keeps the centres of boxes, or covers their boxes. */
    bool (*by_boxes)(struct backend_lane *lane, const struct bitmask *from, struct extent box,
                     bool grow, struct mask *to, struct error *err);

    /* These two may measure the mask. `to` is unwritten if no island is dropped. */
    bool (*choose_islands)(struct backend_lane *lane, struct mask *from, enum islands_choice choice,
                           struct mask *to, struct island_count *count, struct error *err);
    bool (*find_holes)(struct backend_lane *lane, struct mask *from, size_t most_pixels,
                       struct mask *to, struct error *err);
};

/* For a back end, once it has set the rest of what `measure` does. */
static inline void mask_note_measured(struct mask *mask)
{
    mask->bounds = bounds_of_rows(mask->extents, mask->bits.height);
    mask->is_measured = true;
}

extern const struct mask_ops cpu_mask_ops;
