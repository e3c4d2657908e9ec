/* The files that are compiled into the daemon, by daemon/web/embed.py. */
#pragma once

#include <stddef.h>

struct embedded {
    const char *name;
    const unsigned char *data; /* with a NUL after its end */
    size_t size;
};

/* The last has no name. */
extern const struct embedded embedded_files[];

/* NULL when there is none. */
const struct embedded *embedded_find(const char *name);
