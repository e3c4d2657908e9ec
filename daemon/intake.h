/* A request for a new measurement: its options, its retry key, and its answer. */
#pragma once

#include "daemon/request.h"

/* A route handler's work. `parent` is the measurement whose frame is the body, or NULL. */
bool intake(struct request *request, const struct entry *parent, struct error *err);
