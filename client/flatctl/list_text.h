/* A file that lists other files, with a few values each. */
#pragma once

#include "client/flatctl/flatctl.h"
#include "proto/formats/list_lines.h"

#include <limits.h>

/* As UTF-8 that ends in a NUL, for the caller to free. NULL, having complained, on failure. */
char *list_load(const char *path, enum outcome *outcome);

/* Files are named from the list's own folder. */
void list_locate(const char *list_path, const char *file, char path[PATH_MAX]);
