#include "optics/pixels/share.h"

#include "optics/cpu/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { ALIGNMENT = 64 };

struct sharing {
    struct shares shares;
    atomic_int next;
};

/* A thread that gets no memory leaves the pieces to the others. */
static void take_pieces(void *context, int thread)
{
    (void)thread;
    struct sharing *sharing = context;
    const struct shares *shares = &sharing->shares;
    void *scratch = NULL;
    if (sharing->next >= shares->pieces ||
        (shares->scratch_bytes > 0 &&
         !(scratch = aligned_alloc(ALIGNMENT, round_up(shares->scratch_bytes, ALIGNMENT)))))
        return;
    for (int piece = sharing->next++; piece < shares->pieces; piece = sharing->next++)
        shares->work(shares->context, piece, scratch);
    free(scratch);
}

bool share_out(const struct workshop *shop, const struct patch *image, struct shares shares,
               struct error *err)
{
    struct sharing sharing = {shares, 0};
    int threads = max_int((int)(window_size(image->window) / PIXELS_PER_THREAD), 1);
    team_run(cpu_backend_team(shop->engine->backend), threads - 1, threads, take_pieces, &sharing);
    return sharing.next >= shares.pieces || error_no_memory(err);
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
