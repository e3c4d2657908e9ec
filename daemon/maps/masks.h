/* Stored masks as bits. A mask is any frame, in which zero or no data excludes a pixel. */
#pragma once

#include "daemon/maps/loader.h"

struct stored_mask {
    struct bitmask *bits; /* the caller frees them */
    struct grid grid;
    bool is_npy; /* which every release reads alike */
};

bool mask_decode(struct bytes content, const struct input_options *options, struct loader *loader,
                 struct stored_mask *mask, struct error *err);

/* As a .npy file of bytes, 1 where a pixel may take part. NULL on failure. */
struct buffer *mask_encode(const struct stored_mask *mask, struct pool *pool, struct error *err);

/* Says in the spec where the mask lies on a frame. */
bool mask_place(const struct stored_mask *mask, struct grid frame, struct pupil_spec *spec,
                struct warnings *warnings, struct error *err);
