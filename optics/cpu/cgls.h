/* The descent operations of backend.h on the CPU. */
#pragma once

#include "optics/backend/backend.h"
#include "optics/base/parallel.h"

/* Borrows the team. NULL on failure. */
struct backend_cgls *cpu_cgls_new(struct parallel *parallel, struct extent extent, int maps,
                                  int flats, struct error *err);

/* Fills in the others. */
void cpu_cgls_offer(struct backend *backend);
