/* Pixel solves take turns, since each may fill the back end's memory. Others may ask how far one
 * is. */
#pragma once

#include "optics/base/cancel.h"

struct solve_slot {
    pthread_mutex_t held, lock; /* the second is for the rest */
    const char *name;           /* of the calibration whose turn it is, or NULL */
    int done;
};

#define SOLVE_SLOT_INITIALIZER                                                                     \
    ((struct solve_slot){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, NULL, 0})

/* Waits, unless it is cancelled. Borrows the name until the turn is given back. */
bool solve_slot_take(struct solve_slot *slot, const char *name, struct error *err);
void solve_slot_report(struct solve_slot *slot, int done);
void solve_slot_release(struct solve_slot *slot);

/* The iterations that this calibration has done, or -1 if it is not its turn. */
int solve_slot_progress(struct solve_slot *slot, const char *name);
