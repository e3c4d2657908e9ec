/* A stack that a camera saved as one file for each frame. */
#pragma once

#include "proto/formats/format.h"

/* Whether it is a picture or an array with too few frames to be a stack by itself. */
bool is_lone_frame(struct bytes file);

/* The names must differ only in one number, which rises in equal steps. */
bool stack_check_order(char *const *names, int count, struct error *err);

/* The files as one body. The caller frees it. NULL when memory runs out. */
uint8_t *stack_bundle(const struct bytes *files, int count, size_t *size);

/* The files within such a body, and how many they are; 0 for any other body. */
int stack_unbundle(struct bytes body, struct bytes files[MOST_FRAMES]);

void stack_free_files(struct bytes *files, int count);
