/* Simulated sets of files on which to practise each test. */
#pragma once

#include "client/flatctl/practice/bench.h"
#include "proto/base/text.h"

struct practice {
    struct bench bench;
    const char *angles; /* of a three-flat set */
    struct text list;   /* what the set's list holds, if it has one */
    struct text next;   /* what was planted, and the commands that find it */
};

struct practice_set {
    const char *name, *list; /* the second names its list's file, or is NULL */
    void (*make)(struct practice *practice);
};

extern const struct practice_set practice_sets[10];

/* Makes the folder, with frames of the simulation's size, circle and noise; its terms go unused. */
enum outcome practice_write(const struct practice_set *set, const char *folder, const char *angles,
                            const struct simulation *blank, uint64_t seed);
