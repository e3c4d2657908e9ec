/*
 * The clock by which retention judges the age of results. It runs on steadily when the system's
 * clock jumps, and follows a jump only once that has held for a hundredth of its size, or for a
 * day. Time in which flatd was not running looks the same as a jump. So a wrong clock cannot at
 * once make everything old.
 */
#pragma once

#include "daemon/store/store.h"

struct clock {
    double believed_ms;
    double doubted_ms;        /* how long the system's clock has differed from it */
    double read_ms, saved_ms; /* on the monotonic clock */
    bool has_warned;
};

bool clock_load(struct store *store, struct clock *clock, struct error *err);

/* The earlier of the believed time and the system's. It may write, so that a restart goes on from
 * it. */
long long clock_now(struct store *store, struct clock *clock);

/* Saves it, so that short runs count too. Accepts one that was never loaded. */
void clock_close(struct store *store, struct clock *clock);
