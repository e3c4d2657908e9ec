/* Whole files, with - for standard input or output. Each complains when it fails. */
#pragma once

#include "client/flatctl.h"

/* The caller frees it. It ends in a NUL beyond *size. NULL on failure. */
uint8_t *file_load(const char *path, size_t *size);

enum outcome file_save(const char *path, struct bytes content);

/* As file_load, but it reports nothing, and sets errno. */
uint8_t *file_read_all(FILE *file, size_t *size);

bool file_is_regular(const char *path);
