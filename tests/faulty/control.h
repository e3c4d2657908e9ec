/*
 * flatd-faulty is the real daemon, linked with this folder so that tests can make its disk, its
 * memory, its clock and its back end fail. They steer it through a shared file, named by
 * $FLATD_CONTROL.
 */
#pragma once

#include <stdatomic.h>

enum sabotage {
    SABOTAGE_NONE,
    SABOTAGE_WRITE,
    SABOTAGE_SYNC,
    SABOTAGE_ALLOCATION,
    SABOTAGE_CANCEL
};

/* tests/support/faulty.py has the same fields. */
struct control {
    atomic_int hold;      /* 1 holds sound frames on their lanes, and 2 holds all */
    atomic_int passes;    /* held frames that may go all the same */
    atomic_int sabotage;  /* the kind of call that will fail... */
    atomic_int countdown; /* ...after this many have worked... */
    atomic_int lasting;   /* ...and whether all that follow fail too */
    atomic_int failures;  /* how many have */
    atomic_int ahead_s;   /* the time of day is wrong by so much */
};

extern struct control *control;
