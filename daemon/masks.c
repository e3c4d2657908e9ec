#include "daemon/masks.h"

#include "daemon/store/resources.h"
#include "daemon/unpack.h"
#include "proto/formats/npy.h"

#include <stdlib.h>
#include <string.h>

struct bitmask *mask_decode(struct bytes content, const struct input_options *options,
                            struct service *service, struct error *err)
{
    struct input input;
    struct warnings ignored = {0};
    struct input_options unscaled = *options;
    struct buffer *samples = NULL;
    unscaled.unit = UNIT_NM;
    unscaled.wavelength_nm = unscaled.pixel_aspect = 1;
    struct buffer *decoded =
        unpack_frame(service, content, &unscaled, &input, &ignored, &samples, err)
            ? pool_take(service->pool, input_decoded_size(&input), err)
            : NULL;
    if (!decoded) {
        buffer_release(samples);
        return NULL;
    }
    struct frame frame;
    input_decode(&input, 0, (float *)decoded->data, &frame);
    float zero = (float)(-frame.offset_nm / frame.scale_nm);
    struct bitmask *bits = bitmask_new(frame.width, frame.height);
    for (int row = 0; bits && row < frame.height; row++) {
        const float *pixels = frame_row(&frame, row);
        uint64_t *words = bitmask_row(bits, row);
        for (int i = 0; i < frame.width; i++)
            words[i / 64] |=
                (uint64_t)(pixel_has_data(pixels[i], frame.marker) && pixels[i] != zero) << i % 64;
    }
    buffer_release(decoded);
    buffer_release(samples);
    if (!bits)
        error_no_memory(err);
    return bits;
}

struct buffer *mask_encode(const struct bitmask *bits, struct pool *pool, struct error *err)
{
    struct buffer *file =
        pool_take(pool, NPY_HEADER_SIZE + (size_t)bits->width * bits->height, err);
    if (!file)
        return NULL;
    npy_write_header(SAMPLE_U8, bits->width, bits->height, file->data);
    uint8_t *next = file->data + NPY_HEADER_SIZE;
    for (int row = 0; row < bits->height; row++)
        for (int column = 0; column < bits->width; column++)
            *next++ = bit_at(bitmask_row(bits, row), column);
    return file;
}

static bool mask_matches(const struct cache_entry *entry, const void *checksum)
{
    return strcmp(CONTAINER_OF(entry, const struct mask, entry)->checksum, checksum) == 0;
}

static void mask_destroy(struct cache_entry *entry)
{
    struct mask *mask = CONTAINER_OF(entry, struct mask, entry);
    free(mask->bits);
    free(mask);
}

static const struct cache_kind mask_kind = {mask_matches, mask_destroy};

struct mask *masks_get(struct service *service, const char *checksum, struct error *err)
{
    struct cache_entry *found = cache_find(service->cache, &mask_kind, 0, checksum);
    if (found)
        return CONTAINER_OF(found, struct mask, entry);

    struct measure_options defaults;
    struct buffer *content = resources_read(service->store, checksum, service->pool, err);
    struct bitmask *bits = content && measure_options_parse(&(struct settings){0}, &defaults, err)
                               ? mask_decode(buffer_bytes(content), &defaults.input, service, err)
                               : NULL;
    buffer_release(content);
    struct mask *mask = bits ? malloc(sizeof *mask) : NULL;
    if (!mask) {
        if (bits)
            error_no_memory(err);
        free(bits);
        return NULL;
    }
    *mask =
        (struct mask){.entry = {.kind = &mask_kind, .bytes = bitmask_bytes(bits)}, .bits = bits};
    snprintf(mask->checksum, CHECKSUM_SIZE, "%s", checksum);
    cache_add(service->cache, &mask->entry);
    return mask;
}

void masks_release(struct service *service, struct mask *mask)
{
    if (mask)
        cache_release(service->cache, &mask->entry);
}
