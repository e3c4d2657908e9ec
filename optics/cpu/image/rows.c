#include "optics/cpu/image/rows.h"

#include "optics/cpu/cpu.h"

#include <string.h>

bool parallel_image(const struct workspace *ws, const struct patch *image,
                    struct parallel_loop loop, struct error *err)
{
    int threads = max_int((int)(window_size(image->window) / PIXELS_PER_THREAD), 1);
    return parallel_for_pieces(ws->backend->helpers, threads, loop, err);
}

struct rows {
    void (*work)(const void *context, int row);
    const void *context;
    int count;
};

static void take_band(void *context, int band)
{
    const struct rows *rows = context;
    for (int row = band * BAND_ROWS; row < min_int((band + 1) * BAND_ROWS, rows->count); row++)
        rows->work(rows->context, row);
}

void parallel_rows(const struct workspace *ws, struct window window,
                   void (*work)(const void *context, int row), const void *context)
{
    parallel_for(ws->backend->helpers, (int)(window_size(window) / PIXELS_PER_THREAD) - 1,
                 ceil_div(window.height, BAND_ROWS), take_band,
                 &(struct rows){work, context, window.height});
}

void pack_flags(uint8_t flags[FRAME_MAX_SIDE], const struct bitmask *mask, int row)
{
    size_t bytes = mask->stride * sizeof *mask->words;
    uint8_t *bits = (uint8_t *)bitmask_row(mask, row);
    memset(flags + mask->width, 0, 8 * bytes - mask->width);
    for (size_t i = 0; i < bytes; i++) {
        uint64_t eight;
        memcpy(&eight, flags + 8 * i, sizeof eight);
        bits[i] = eight * 0x0102040810204080 >> 56; /* gathers the lowest bit of each byte */
    }
}
