/* What it takes to turn an upload, or something stored, into a map. The modules beside this use it.
 */
#pragma once

#include "daemon/base/key_lock.h"
#include "daemon/compute/lane_task.h"
#include "daemon/maps/decoders.h"
#include "daemon/store/archive.h"

struct loader {
    struct compute *compute;
    struct archive *archive;
    struct pool *pool; /* the one that those two have */
    struct decoders *decoders;
    struct key_locks *locks;
};
