/* Stored masks as bits. A mask is any frame, in which zero or no data excludes a pixel. */
#pragma once

#include "daemon/service.h"

/* The caller frees it. NULL on failure. */
struct bitmask *mask_decode(struct bytes content, const struct input_options *options,
                            struct service *service, struct error *err);

/* As a .npy file of bytes, 1 where a pixel may take part. NULL on failure. */
struct buffer *mask_encode(const struct bitmask *bits, struct pool *pool, struct error *err);
