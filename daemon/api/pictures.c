#include "daemon/api/pictures.h"

#include <stdlib.h>
#include <xxhash.h>

#define LARGEST_KEPT (2 * MIB)

bool pictures_paint(struct pool *pool, size_t beside, const struct workshop *shop,
                    const struct frame *map, double aspect, const struct picture_options *options,
                    struct picture *picture, struct error *err)
{
    struct extent extent = picture_extent(map, aspect, options);
    struct picture_file png = {.size = picture_file_size(extent)};
    struct buffer *scratch = NULL, *file = NULL;
    bool ok =
        pool_could_hold(pool, beside + pool_cost(picture_scratch_size(extent)) + png.size, err) &&
        (scratch = pool_take(pool, picture_scratch_size(extent), err)) &&
        (file = pool_take(pool, png.size, err));
    png.data = ok ? file->data : NULL;
    ok = ok && picture_write(shop, map, extent, options, scratch->data, &png, err);
    buffer_release(scratch);
    *picture = (struct picture){.file = ok ? file : NULL};
    if (!ok) {
        buffer_release(file);
        return false;
    }
    file->size = png.size;
    for (int i = 0, used = 0; i < PICTURE_LEVELS; i++)
        used += snprintf(picture->levels + used, LEVELS_TEXT_SIZE - used, "%s%.15g", i ? "," : "",
                         png.levels[i]);
    return true;
}

struct kept {
    struct cache_entry entry;
    char key[PICTURE_KEY_SIZE], levels[LEVELS_TEXT_SIZE];
    size_t size;
    uint8_t file[];
};

static bool kept_matches(const struct cache_entry *entry, const void *key)
{
    return strcmp(CONTAINER_OF(entry, const struct kept, entry)->key, key) == 0;
}

static void kept_destroy(struct cache_entry *entry)
{
    free(CONTAINER_OF(entry, struct kept, entry));
}

static const struct cache_kind kept_kind = {kept_matches, kept_destroy};

static uint64_t hash_of(const char *key)
{
    return XXH3_64bits(key, strlen(key));
}

void pictures_claim(const struct request *request, struct picture_claim *claim,
                    struct picture *picture)
{
    struct service *service = request->service;
    const struct map_options *map = &request->options.map;
    const struct picture_options *options = &map->picture;
    const double *range = options->range.count > 0 ? options->range.values : (double[]){0, 0};
    /* No retry key has a line break, so the two can share their claims. */
    snprintf(claim->key, sizeof claim->key, "%s\n%d %d %d %d %a %a", request->name, map->view,
             options->size, options->palette, options->scale, range[0], range[1]);
    claims_take(&service->claims, &claim->claim, claim->key);
    struct cache_entry *found =
        cache_find(service->pictures, &kept_kind, hash_of(claim->key), claim->key);
    picture->file = NULL;
    if (!found)
        return;
    const struct kept *kept = CONTAINER_OF(found, struct kept, entry);
    if ((picture->file = pool_take(service->pool, kept->size, &(struct error){0})))
        memcpy(picture->file->data, kept->file, kept->size);
    memcpy(picture->levels, kept->levels, sizeof kept->levels);
    cache_release(service->pictures, found);
}

void pictures_release(struct service *service, struct picture_claim *claim,
                      const struct picture *drawn)
{
    struct bytes file = buffer_bytes(drawn ? drawn->file : NULL);
    struct kept *kept =
        file.data && file.size <= LARGEST_KEPT ? malloc(sizeof *kept + file.size) : NULL;
    if (kept) {
        *kept = (struct kept){
            {.kind = &kept_kind, .hash = hash_of(claim->key), .bytes = sizeof *kept + file.size},
            .size = file.size};
        memcpy(kept->key, claim->key, sizeof kept->key);
        memcpy(kept->levels, drawn->levels, sizeof kept->levels);
        memcpy(kept->file, file.data, file.size);
        cache_add(service->pictures, &kept->entry);
        cache_release(service->pictures, &kept->entry);
    }
    claims_release(&service->claims, &claim->claim);
}
