/* The descent operations of backend.h on the CPU. */
#pragma once

#include "optics/backend.h"
#include "optics/cpu/team.h"

/* Borrows the team. NULL on failure. */
struct backend_descent *cpu_descent_new(struct team *team, struct extent extent, int maps,
                                        int flats, struct error *err);

/* Fills in the others. */
void cpu_descent_offer(struct backend *backend);
