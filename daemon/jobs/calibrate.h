/* The job that ends in a calibration. Its name is its retry key. */
#pragma once

#include "daemon/jobs/runner.h"

/* What clients see of it; the caller frees it. NULL on failure. */
char *calibration_document(struct jobs *jobs, const char *name, struct error *err);
