#include "daemon/maps/masks.h"

#include "daemon/maps/unpack.h"
#include "proto/formats/npy.h"

bool mask_decode(struct bytes content, const struct input_options *options, struct loader *loader,
                 struct stored_mask *mask, struct error *err)
{
    struct input input;
    struct warnings ignored = {0};
    struct input_options unscaled = *options;
    struct buffer *samples = NULL;
    unscaled.unscaled = true;
    unscaled.unit = UNIT_NM;
    unscaled.wavelength_nm = unscaled.pixel_aspect = 1;
    struct buffer *decoded =
        unpack_frame(loader, content, &unscaled, &input, &ignored, &samples, err) &&
                require_grid(input.header.cloud, "a mask", err)
            ? pool_take(loader->pool, input_decoded_size(&input), err)
            : NULL;
    if (!decoded) {
        buffer_release(samples);
        return false;
    }
    struct frame frame = input_decode(&input, (float *)decoded->data);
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
    *mask = (struct stored_mask){bits, input_grid(&input),
                                 strcmp(input.header.format, format_npy.name) == 0};
    return bits || error_no_memory(err);
}

struct buffer *mask_encode(const struct stored_mask *mask, struct pool *pool, struct error *err)
{
    const struct bitmask *bits = mask->bits;
    struct buffer *file =
        pool_take(pool, NPY_HEADER_SIZE + (size_t)bits->width * bits->height, err);
    if (!file)
        return NULL;
    npy_write_header(SAMPLE_U8, bits->width, bits->height, file->data);
    if (mask->grid.located)
        npy_note_offset(mask->grid.window.left, mask->grid.window.top, file->data);
    uint8_t *next = file->data + NPY_HEADER_SIZE;
    for (int row = 0; row < bits->height; row++)
        for (int column = 0; column < bits->width; column++)
            *next++ = bit_at(bitmask_row(bits, row), column);
    return file;
}

bool mask_place(const struct stored_mask *mask, struct grid frame, struct pupil_spec *spec,
                struct warnings *warnings, struct error *err)
{
    struct grid own = {mask->grid.window, mask->grid.located, frame.pixel_mm, frame.aspect};
    struct window at = own.window, on = frame.window;
    spec->mask_shift = (struct shift){at.left - on.left, at.top - on.top};
    if (grids_match(&own, &frame, err))
        return true;
    if (at.width != on.width || at.height != on.height)
        return error_set(
            err, ERR_MASK_MISMATCH,
            "the mask is %d x %d pixels, but the frame is %d x %d; a crop must say where "
            "on the camera it lies (offset_px)",
            at.width, at.height, on.width, on.height);
    /* It was drawn on a crop like this one, but perhaps not on one that lay here. */
    spec->mask_shift = (struct shift){0, 0};
    warning_add(
        warnings, WARN_MASK_UNPLACED,
        "the %s lies at %d,%d on the camera and the %s does not say, so they were taken to be "
        "in one place",
        own.located ? "mask" : "frame", at.left + on.left, at.top + on.top,
        own.located ? "frame" : "mask");
    return true;
}
