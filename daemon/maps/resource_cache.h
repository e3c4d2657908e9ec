/* A cache of stored masks and bases, decoded as the fit takes them and found by their checksums. */
#pragma once

#include "daemon/maps/masks.h"
#include "daemon/store/resources.h"

struct cached_resource {
    struct cache_entry entry;
    char checksum[CHECKSUM_SIZE];
    struct stored_mask mask; /* one of these two, by the kind */
    struct modes *modes;
    struct buffer *charge; /* what the cache has no room for counts against the pool instead */
};

/* From the warm cache or the store, for a caller that holds `beside` bytes of the pool. NULL on
 * failure. */
struct cached_resource *resource_cache_get(struct loader *loader, enum resource_kind kind,
                                           const char *checksum, size_t beside, struct error *err);
void resource_cache_release(struct cached_resource *cached); /* accepts NULL */
