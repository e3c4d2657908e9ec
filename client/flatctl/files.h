/* Reading whole files, with - for standard input, and knowing them again. */
#pragma once

#include "client/flatctl/flatctl.h"

/* The caller frees it. It ends in a NUL beyond *size. NULL, having complained, on failure. */
uint8_t *file_load(const char *path, size_t *size);

/* As file_load, but it reports nothing, and sets errno. */
uint8_t *file_read_all(FILE *file, size_t *size);

bool file_is_regular(const char *path);

enum { HASH_SIZE = 33 };

/* XXH128, in hexadecimal. */
char *hash_text(struct bytes bytes, const char *salt, char text[HASH_SIZE]);
