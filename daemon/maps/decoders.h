/* The daemon's side of flatd-decoder: a process for each file that needs it, so many at a time. */
#pragma once

#include "daemon/base/config.h"

struct decoders;

/* Borrows the config. NULL on failure. */
struct decoders *decoders_new(const struct config *config);
void decoders_free(struct decoders *decoders);

/* Waits for a free process. Whatever becomes of that process, only this one file fails. */
bool decoders_read(struct decoders *decoders, struct reader *reader, struct bytes file,
                   struct header *header, struct error *err);
