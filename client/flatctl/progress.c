#include "client/flatctl/progress.h"

#include "optics/base/common.h"

#include <stdio.h>
#include <string.h>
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

static bool is_unfinished(json_t *job)
{
    const char *status = json_string_value(json_object_get(job, "status"));
    return status && (strcmp(status, "queued") == 0 || strcmp(status, "running") == 0);
}

enum outcome progress_await(struct node node, const char *path, const char *done, const char *total,
                            json_t **job)
{
    enum { POLL_US = 50000 };
    enum outcome outcome = OUTCOME_DONE;
    for (struct progress_bar bar = {.start_ms = monotonic_ms()};
         outcome == OUTCOME_DONE && is_unfinished(*job);) {
        json_unpack(*job, "{s{si si}}", "progress", done, &bar.done, total, &bar.total);
        progress_show(&bar);
        usleep(POLL_US);
        progress_hide(&bar);
        json_decref(*job);
        outcome = ask_get(node, path, path, job);
    }
    return outcome;
}
