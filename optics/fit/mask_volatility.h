/*
 * Notices a source whose every frame has a new mask. To cache its plans would take as long as to
 * make them, and would push out those of the steady sources.
 */
#pragma once

#include "optics/base/cache.h"
#include "optics/map/bitmask.h"

enum { VOLATILE_STREAK = 8 };

/* All zeros to start with. */
struct mask_volatility {
    int width, height, streak;          /* of the run of new masks */
    uint64_t hashes[CACHE_MAX_ENTRIES]; /* of recent ones, each in a slot of its own choosing */
};

static inline void volatility_note_warm(struct mask_volatility *volatility)
{
    volatility->streak = 0;
}

/* Notes a mask that had no plan, and returns whether it may well come again. */
static inline bool volatility_note_cold(struct mask_volatility *volatility,
                                        const struct bitmask *mask, uint64_t hash)
{
    uint64_t *slot = &volatility->hashes[hash % COUNT_OF(volatility->hashes)];
    if (*slot == hash || mask->width != volatility->width || mask->height != volatility->height)
        volatility->streak = 0;
    *slot = hash;
    volatility->width = mask->width;
    volatility->height = mask->height;
    volatility->streak = min_int(volatility->streak, VOLATILE_STREAK) + 1;
    return volatility->streak <= VOLATILE_STREAK;
}
