#include "optics/pixels/share.h"

#include "optics/cpu/cpu.h"

bool share_out(const struct workshop *shop, const struct patch *image, struct shares shares,
               struct error *err)
{
    int threads = max_int((int)(window_size(image->window) / PIXELS_PER_THREAD), 1);
    return team_share(cpu_backend_team(shop->engine->backend), threads, shares, err);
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

void share_rows(const struct workshop *shop, struct window window,
                void (*work)(const void *context, int row), const void *context)
{
    team_run(cpu_backend_team(shop->engine->backend),
             (int)(window_size(window) / PIXELS_PER_THREAD) - 1,
             pieces_of(window.height, BAND_ROWS), take_band,
             &(struct rows){work, context, window.height});
}
