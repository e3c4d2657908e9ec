/* A calibration's way from the request to the store, also across a restart. */
#pragma once

#include "daemon/api/request.h"

/* Answers the request. With wait=false, goes on working after it has. */
bool calibrate(struct request *request, struct error *err);

/* Finishes one that an earlier run acknowledged, unless the daemon stops first. */
void calibrate_resume(struct service *service, const char *name);

/* What clients see of it; the caller frees it. NULL on failure. */
char *calibration_document(struct service *service, const char *name, struct error *err);
