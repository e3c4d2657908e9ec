/* Checks for what can make the coefficients of a user's modes meaningless. */
#pragma once

#include "optics/fit/passes.h"

/* Refuses, or warns of, modes that the pupil cannot tell apart. The plan's fit must be assessed. */
bool modes_check_independent(struct plan *plan, const double *gram, struct error *err);

/* Warns if a plane was not fitted, and is much of what the fit leaves. */
void modes_doubt_plane(const struct passes *passes, const struct frame *frame,
                       const struct fitted *whole, struct warnings *warnings);
