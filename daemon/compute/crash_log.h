/*
 * Records which stored jobs were running when the daemon crashed, so that one bad frame cannot keep
 * it down. A crash cannot be traced to one lane, so it counts against each job that was on one. A
 * job with a crash against it runs alone, and a second crash is therefore its own. A signal from
 * outside, or a loss of power, does not count.
 */
#pragma once

#include "daemon/base/config.h"
#include "daemon/compute/lanes.h"

enum { CRASHES_TO_FAIL = 2 };

/* A pixel solve is watched as if it had a lane of this number. */
enum { CRASH_SLOT_SOLVER = LANES_MAX };

/* Catches fatal signals from now on. `forget` wipes the record, for when no job is left. */
bool crash_log_open(int state_folder, bool forget, struct error *err);

/* Sets the job that is on this lane, or NULL for none. */
void crash_log_watch(int lane, const char *id);

/* Counts a crash against each watched job, at most once a process. Safe in a signal handler. */
void crash_log_record(void);

int crash_count(const char *id);
