#include "client/flatctl/progress.h"

#include "optics/base/common.h"

#include <stdio.h>
#include <unistd.h>

enum { WIDTH = 30 };

/* It goes past the stream stderr, which would escape the controls that move the cursor. */
void progress_show(struct progress_bar *bar)
{
    if (!(bar->shown = bar->total > 1 && isatty(STDERR_FILENO)))
        return;
    char cells[WIDTH + 1] = "";
    for (int i = 0; i < WIDTH; i++)
        cells[i] = i < (long)WIDTH * bar->done / bar->total ? '#' : '.';
    dprintf(STDERR_FILENO, "\r[%s] %d of %d", cells, bar->done, bar->total);
    if (bar->done > 0)
        dprintf(STDERR_FILENO, ", %.0f s left\033[K",
                (monotonic_ms() - bar->start_ms) / 1e3 * (bar->total - bar->done) / bar->done);
}

void progress_hide(struct progress_bar *bar)
{
    if (bar->shown)
        dprintf(STDERR_FILENO, "\r\033[K");
    bar->shown = false;
}
