/*
 * Notices a source whose every frame has a new mask. To cache its plans would take as long as to
 * make them, and would push out those of the steady sources.
 */
#pragma once

#include "optics/bitmask.h"
#include "optics/cache.h"

enum { CHURN_STREAK = 8 };

/* All zeros to start with. */
struct churn {
    int width, height, streak;          /* of the run of new masks */
    uint64_t hashes[CACHE_MAX_ENTRIES]; /* of recent ones, each in a slot of its own choosing */
};

static inline void churn_note_warm(struct churn *churn)
{
    churn->streak = 0;
}

/* Notes a mask that had no plan, and returns whether it may well come again. */
static inline bool churn_note_cold(struct churn *churn, const struct bitmask *mask, uint64_t hash)
{
    uint64_t *slot = &churn->hashes[hash % COUNT_OF(churn->hashes)];
    if (*slot == hash || mask->width != churn->width || mask->height != churn->height)
        churn->streak = 0;
    *slot = hash;
    churn->width = mask->width;
    churn->height = mask->height;
    churn->streak = min_int(churn->streak, CHURN_STREAK) + 1;
    return churn->streak <= CHURN_STREAK;
}
