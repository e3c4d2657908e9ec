/* A bar on standard error, if that is a terminal and there is more than one thing to do. */
#pragma once

#include <stdbool.h>

struct progress_bar {
    int done, total;
    double start_ms;
    bool shown;
};

void progress_show(struct progress_bar *bar);

/* Before anything else is printed. */
void progress_hide(struct progress_bar *bar);
