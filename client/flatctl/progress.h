/* A bar on standard error, if that is a terminal and there is more than one thing to do. */
#pragma once

#include "client/flatctl/ask.h"

struct progress_bar {
    int done, total;
    double start_ms;
    bool shown;
};

void progress_show(struct progress_bar *bar);

/* Before anything else is printed. */
void progress_hide(struct progress_bar *bar);

/* Polls a job until it has ended, so that none is too long for the timeout. The names are of its
 * `progress`. */
enum outcome progress_await(struct node node, const char *path, const char *done, const char *total,
                            json_t **job);
