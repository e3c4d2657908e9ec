/* What the modules of daemon/maps need to turn an upload, or something stored, into a map. */
#pragma once

#include "daemon/base/key_lock.h"
#include "daemon/compute/lane_task.h"
#include "daemon/maps/decoders.h"
#include "daemon/store/archive.h"

struct loader {
    struct compute *compute;
    struct archive *archive;
    struct pool *pool; /* the same one as in `compute` and `archive` */
    struct decoders *decoders;
    struct key_locks *locks;
};
