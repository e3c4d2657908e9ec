/* A workspace for fitting scattered points. It works on the host, and keeps nothing warm. */
#pragma once

#include "optics/fit/fit.h"

/* A workspace whose frames hold the heights at these places, which it borrows. NULL on failure. */
struct workspace *cloud_workspace_new(struct cloud cloud, struct error *err);
void cloud_workspace_free(struct workspace *ws); /* accepts NULL */
