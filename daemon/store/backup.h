/* A copy of a state folder that a daemon may be using. */
#pragma once

#include "optics/base/error.h"

/* The folder at `path` must be new or empty. It becomes a state folder: the source as of one
 * moment. */
bool backup_make(const char *source, const char *path, struct error *err);
