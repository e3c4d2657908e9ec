/* A drawn map as a PNG file in the pool. */
#pragma once

#include "daemon/base/pool.h"
#include "proto/base/json.h"
#include "proto/picture/picture.h"

enum { LEVELS_TEXT_SIZE = PICTURE_LEVELS * NUMBER_TEXT_SIZE };

struct picture {
    struct buffer *file;
    char levels[LEVELS_TEXT_SIZE];
};

/* `beside` is what the caller holds of the pool. Leaves picture->file NULL on failure. */
bool picture_paint(struct pool *pool, size_t beside, const struct workspace *ws,
                   const struct frame *map, double aspect, const struct picture_options *options,
                   struct picture *picture, struct error *err);
