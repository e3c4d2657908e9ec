#include "daemon/compute/solve_slot.h"

#include <string.h>

static void set(struct solve_slot *slot, const char *name, int done)
{
    pthread_mutex_lock(&slot->lock);
    slot->name = name;
    slot->done = done;
    pthread_mutex_unlock(&slot->lock);
}

bool solve_slot_take(struct solve_slot *slot, const char *name, struct error *err)
{
    if (!cancel_or_lock(&slot->held, err))
        return false;
    set(slot, name, 0);
    return true;
}

void solve_slot_report(struct solve_slot *slot, int done)
{
    set(slot, slot->name, done);
}

void solve_slot_release(struct solve_slot *slot)
{
    set(slot, NULL, 0);
    pthread_mutex_unlock(&slot->held);
}

int solve_slot_progress(struct solve_slot *slot, const char *name)
{
    pthread_mutex_lock(&slot->lock);
    int done = slot->name && strcmp(slot->name, name) == 0 ? slot->done : -1;
    pthread_mutex_unlock(&slot->lock);
    return done;
}
