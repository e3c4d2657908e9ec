/*
 * Which stored jobs were running when the daemon crashed, so that one bad frame cannot keep it
 * down. A fault cannot be traced to one lane, so it is a strike against each job that was on one. A
 * job with a strike runs alone, and a second strike is therefore its own. A signal from outside, or
 * a loss of power, is no strike.
 */
#pragma once

#include "daemon/base/config.h"
#include "daemon/compute/lanes.h"

enum { CRASHES_TO_FAIL = 2 };

/* A pixel solve is watched as if it had a lane of this number. */
enum { CRASH_SLOT_SOLVER = LANES_MAX };

/* Catches fatal signals from now on. `forget` wipes the record, for when no job is left. */
bool crash_log_open(int state_folder, bool forget, struct error *err);

/* The job on this lane, or NULL. */
void crash_log_watch(int lane, const char *id);

/* Strikes the watched jobs, once in the life of the process. Safe in a signal handler. */
void crash_log_record(void);

int crash_count(const char *id);
