#include "daemon/api/pictures.h"
#include "daemon/api/service.h"

#include <stdlib.h>
#include <xxhash.h>

#define LARGEST_KEPT (2 * MIB)

struct kept {
    struct cache_entry entry;
    char key[PICTURE_KEY_SIZE], levels[LEVELS_TEXT_SIZE];
    size_t size;
    uint8_t file[];
};

static bool kept_matches(const void *entry, const void *key)
{
    return strcmp(((const struct kept *)entry)->key, key) == 0;
}

static const struct cache_kind kept_kind = {kept_matches, free};

static uint64_t hash_of(const char *key)
{
    return XXH3_64bits(key, strlen(key));
}

void pictures_find(const struct request *request, struct picture_lock *lock,
                   struct picture *picture)
{
    struct service *service = request->service;
    const struct map_options *map = &request->options.map;
    const struct picture_options *options = &map->picture;
    const double *range = options->range.count > 0 ? options->range.values : (double[]){0, 0};

    snprintf(lock->key, sizeof lock->key, "%s\n%d %a %a %d %d %d %a %a", request->name,
             map->shown.view, map->shown.tilt_fringes, map->shown.extend_mm, options->size,
             options->palette, options->scale, range[0], range[1]);
    key_lock_take(&service->locks, &lock->held, LOCK_PICTURE, lock->key);
    struct kept *kept = cache_find(service->pictures, &kept_kind, hash_of(lock->key), lock->key);
    picture->file = NULL;
    if (!kept)
        return;
    if ((picture->file = pool_take(service->pool, kept->size, &(struct error){0})))
        memcpy(picture->file->data, kept->file, kept->size);
    memcpy(picture->levels, kept->levels, sizeof kept->levels);
    cache_release(kept);
}

void pictures_release(struct service *service, struct picture_lock *lock,
                      const struct picture *drawn)
{
    struct bytes file = buffer_bytes(drawn ? drawn->file : NULL);
    struct kept *kept =
        file.data && file.size <= LARGEST_KEPT ? malloc(sizeof *kept + file.size) : NULL;
    if (kept) {
        *kept = (struct kept){
            {.kind = &kept_kind, .hash = hash_of(lock->key), .bytes = sizeof *kept + file.size},
            .size = file.size};
        memcpy(kept->key, lock->key, sizeof kept->key);
        memcpy(kept->levels, drawn->levels, sizeof kept->levels);
        memcpy(kept->file, file.data, file.size);
        cache_add(service->pictures, kept);
        cache_release(kept);
    }
    key_lock_release(&lock->held);
}
