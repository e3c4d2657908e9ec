/* Deletes what has grown too old, and the frames that are past keep=auto's budget. */
#pragma once

#include "daemon/base/lifecycle.h"
#include "daemon/store/archive.h"
#include "daemon/store/clock.h"

enum retention_rule { RULE_DAYS, RULE_FRAMES_DAYS, RULE_AUTO_FRAMES, RULE_COUNT };

struct retention {
    struct archive *archive;
    const struct lifecycle *lifecycle;
    _Atomic double retain_days, retain_frames_days; /* these three are the settings in force */
    atomic_int auto_frames_mib;
    atomic_llong auto_frames_bytes; /* in use, as of the last round */
    struct clock clock;
    struct removed { /* and not yet logged */
        long long count, first_ms, last_ms;
        double logged_ms;
    } removed[RULE_COUNT];
};

/* The bytes that the frames which keep=auto keeps may take. */
long long retention_budget(const struct retention *retention);

/* One round. It logs what went at once, and then at most once a minute. */
void retention_apply(struct retention *retention);

/* Logs what has been removed since the last such line, if that is at least so long ago. */
void retention_log(struct retention *retention, double least_apart_ms);
