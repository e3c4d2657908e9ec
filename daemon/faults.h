/*
 * Which stored jobs were running when the daemon crashed, so that one bad frame cannot keep it
 * down. A fault cannot be traced to one lane, so it is a strike against each job that was on one. A
 * job with a strike runs alone, and a second strike is therefore its own. A signal from outside, or
 * a loss of power, is no strike.
 */
#pragma once

#include "daemon/lanes.h"

enum { FAULTS_TO_FAIL = 2 };

/* A pixel solve is watched as if it had a lane of this number. */
enum { FAULTS_SOLVER = LANES_MAX };

/* Catches fatal signals from now on. `forget` wipes the record, for when no job is left. */
bool faults_open(int state_folder, bool forget, struct error *err);

/* The job on this lane, or NULL. */
void faults_watch(int lane, const char *id);

/* Strikes the watched jobs, once in the life of the process. Safe in a signal handler. */
void faults_strike(void);

int faults_count(const char *id);
