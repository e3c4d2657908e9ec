/* Deletes what has grown too old, and the frames that are past keep=auto's budget. */
#pragma once

#include "daemon/store/clock.h"

struct service;

enum retention_rule { RULE_DAYS, RULE_FRAMES_DAYS, RULE_AUTO_FRAMES, RULE_COUNT };

struct retention {
    struct clock clock;
    struct removed { /* and not yet logged */
        long long count, first_ms, last_ms;
        double logged_ms;
    } removed[RULE_COUNT];
};

/* One round. It logs what went at once, and then at most once a minute. */
void retention_apply(struct service *service);

/* Logs what has not been yet. */
void retention_log(struct retention *retention);
