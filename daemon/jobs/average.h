/* From a list of measurements to the frame of their average. */
#pragma once

#include "daemon/api/service.h"

/* `ids` is an array of strings. `reject_sigma` is NaN to reject nothing. NULL on failure. */
struct buffer *averaging_run(struct service *service, json_t *ids, double reject_sigma,
                             struct error *err);
