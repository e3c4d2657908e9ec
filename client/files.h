/* Whole files, with - for standard input or output. Each complains when it fails. */
#pragma once

#include "client/flatctl.h"

/* The caller frees it. It ends in a NUL beyond *size. NULL on failure. */
uint8_t *file_load(const char *path, size_t *size);

enum outcome file_save(const char *path, struct bytes content);
