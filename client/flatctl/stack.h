/* A stack that a camera saved as one file for each frame. */
#pragma once

#include "proto/formats/format.h"

/* The names must differ only in one number, which rises in equal steps. */
bool stack_check_order(char *const *names, int count, struct error *err);

struct dated_frame {
    const char *name;
    double written_s;
};

/* No pause between their times may exceed five usual ones by over `grace_s`. It sorts them by time,
 * since a copy may be made in any order. */
bool stack_check_pauses(struct dated_frame *frames, int count, double grace_s, struct error *err);

/* The files as one body. The caller frees it. NULL when memory runs out. */
uint8_t *stack_bundle(const struct bytes *files, int count, size_t *size);

/* The files within such a body, and how many they are; 0 for any other body. */
int stack_unbundle(struct bytes body, struct bytes files[MOST_FRAMES]);

void stack_free_files(struct bytes *files, int count);
