/* The daemon's life: start, tick, reload, and stop in the reverse order. */
#pragma once

#include "daemon/base/config.h"

/* `path` and `flags` are where the config came from. False unless it was asked to stop. */
bool serve(const struct config *config, const char *path, const struct settings *flags,
           struct error *err);
