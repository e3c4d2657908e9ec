/*
 * Lets one calibration with method=pixel be solved at a time, since each may fill the back end's
 * memory. Other threads can ask how far it has got.
 */
#pragma once

#include "optics/base/cancel.h"

struct solve_slot {
    pthread_mutex_t held, lock; /* `held` is the slot itself; `lock` guards the fields below */
    const char *name;           /* of the calibration that holds the slot, or NULL */
    int done;
};

#define SOLVE_SLOT_INITIALIZER                                                                     \
    ((struct solve_slot){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, NULL, 0})

/* Waits for the slot, unless it is cancelled. Borrows the name until solve_slot_release. */
bool solve_slot_take(struct solve_slot *slot, const char *name, struct error *err);
void solve_slot_report(struct solve_slot *slot, int done);
void solve_slot_release(struct solve_slot *slot);

/* The iterations that this calibration has done, or -1 if it does not hold the slot. */
int solve_slot_progress(struct solve_slot *slot, const char *name);
