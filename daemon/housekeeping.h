/* Work that the clock asks for, and the jobs that an earlier run left. */
#pragma once

#include "daemon/api/service.h"

/* Finishes the jobs in service->left_over, one at a time, in the background. */
bool housekeeping_resume_jobs(struct service *service, struct error *err);

/* Starts a round in the background, unless one is running: retention, trash, and the store's
 * health. */
void housekeeping_tick(struct service *service);
