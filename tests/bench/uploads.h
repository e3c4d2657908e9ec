/* For programs that time the daemon's own code on files. */
#pragma once

#include "daemon/base/pool.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static _Thread_local struct error err;

static inline void need(bool ok)
{
    if (ok)
        return;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, err.message);
    exit(EXIT_FAILURE);
}

static inline struct buffer *load(struct pool *pool, const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rbe");
    need((file && fstat(fileno(file), &status) == 0) ||
         error_set(&err, ERR_NOT_FOUND, "%s: %m", path));
    struct buffer *buffer = pool_take(pool, status.st_size, &err);
    need(buffer && fread(buffer->data, 1, buffer->size, file) == buffer->size);
    fclose(file);
    return buffer;
}
