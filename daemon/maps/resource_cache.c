#include "daemon/maps/resource_cache.h"

#include "proto/formats/basis.h"

#include <stdlib.h>
#include <string.h>

static bool matches(const void *entry, const void *checksum)
{
    return strcmp(((const struct cached_resource *)entry)->checksum, checksum) == 0;
}

static void destroy(void *entry)
{
    struct cached_resource *cached = entry;
    free(cached->mask.bits);
    modes_free(cached->modes);
    free(cached);
}

/* One file can be both a mask and a basis, so an entry's hash is its resource_kind. */
static const struct cache_kind cached_kind = {matches, destroy};

static bool decode_mask(struct loader *loader, struct bytes content, struct cached_resource *cached,
                        struct error *err)
{
    struct measure_options defaults;
    if (!measure_options_parse(&(struct settings){0}, &defaults, err))
        return false;
    defaults.input.recorded = true;
    if (!mask_decode(content, &defaults.input, loader, &cached->mask, err))
        return false;
    cached->entry.bytes = bitmask_bytes(cached->mask.bits);
    return true;
}

static bool decode_basis(struct bytes content, struct cached_resource *cached, struct error *err)
{
    if (!(cached->modes = basis_decode(content, err)))
        return false;
    snprintf(cached->modes->id, MODES_ID_SIZE, "%s", cached->checksum);
    cached->entry.bytes = modes_bytes(cached->modes);
    return true;
}

/* The charge only counts the memory, which goes with the entry. */
static void drop_nothing(void *owner)
{
    (void)owner;
}

static bool find_room(struct loader *loader, struct cached_resource *cached, size_t beside,
                      struct error *err)
{
    size_t bytes = cached->entry.bytes;
    if (bytes <= cache_budget(loader->compute->cache))
        return true;
    if (!pool_could_hold(loader->pool, bytes + beside, err))
        return error_prefix(err, "the %s needs cache_mib=%zu or more, or else room in the pool",
                            cached->mask.bits ? "mask" : "basis", bytes / MIB + 1);
    cached->charge = pool_adopt(loader->pool, NULL, bytes, drop_nothing, NULL, err);
    return cached->charge != NULL;
}

static struct cached_resource *load(struct loader *loader, enum resource_kind kind,
                                    const char *checksum, size_t beside, struct error *err)
{
    struct cached_resource *cached = alloc_zeroed(sizeof *cached, err);
    if (!cached)
        return NULL;
    *cached = (struct cached_resource){.entry = {.kind = &cached_kind, .hash = kind}};
    snprintf(cached->checksum, CHECKSUM_SIZE, "%s", checksum);
    struct buffer *content =
        resources_read(loader->archive->store, checksum, loader->pool, beside, err);
    bool ok =
        content && (kind == RESOURCE_MASK ? decode_mask(loader, buffer_bytes(content), cached, err)
                                          : decode_basis(buffer_bytes(content), cached, err));
    buffer_release(content);
    if (ok && find_room(loader, cached, beside, err)) {
        cache_add(loader->compute->cache, cached);
        return cached;
    }
    destroy(cached);
    return NULL;
}

/* Requests that arrive together wait for the first to load it. */
struct cached_resource *resource_cache_get(struct loader *loader, enum resource_kind kind,
                                           const char *checksum, size_t beside, struct error *err)
{
    struct cached_resource *cached =
        cache_find(loader->compute->cache, &cached_kind, kind, checksum);
    if (cached)
        return cached;
    struct key_lock lock = {0};
    key_lock_take(loader->locks, &lock, LOCK_RESOURCE, checksum);
    if (!(cached = cache_find(loader->compute->cache, &cached_kind, kind, checksum)))
        cached = load(loader, kind, checksum, beside, err);
    key_lock_release(&lock);
    return cached;
}

void resource_cache_release(struct cached_resource *cached)
{
    if (!cached)
        return;
    struct buffer *charge = cached->charge;
    cache_release(cached);
    buffer_release(charge);
}
