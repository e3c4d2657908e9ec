/* A request for a new measurement: its options, its retry key, and its answer. */
#pragma once

#include "daemon/api/request.h"

/* A route handler's work. `parent` is the measurement whose frame is the body, or NULL. */
bool intake(struct request *request, const struct entry *parent, struct error *err);

/*
 * For a retry that failed by `cause`, for want of the frames that it is made from. Finds the
 * finished measurement that has its key, if there is one.
 */
bool intake_find_first(struct request *request, struct entry *first, const struct error *cause);

/* Answers with that, if the options agree. The caller has seen that the frames did. */
bool intake_repeat(struct request *request, const struct entry *parent, struct entry *first,
                   struct error *err);
