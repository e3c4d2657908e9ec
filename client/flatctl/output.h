/*
 * The files that flatctl writes, with - for standard output. Each appears whole or not at all, and
 * takes the place only of an empty file or of flatctl's own unchanged output. Each function
 * complains when it fails.
 */
#pragma once

#include "client/flatctl/flatctl.h"

/* A file that begins with `own_start`, unless that is NULL, counts as flatctl's own too. */
enum outcome output_save(const char *path, struct bytes content, const char *own_start);

/* Whether output_save is likely to succeed, for asking before a long task. */
enum outcome output_check(const char *path, const char *own_start);
