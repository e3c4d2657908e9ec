/* The fit through basis images: solved directly, or in mixed precision and then refined. */
#pragma once

#include "optics/fit/passes.h"

/* Past this condition number, only float64 images decide what can be fitted. */
#define DENSE_SINGLE_CONDITION 100.0

/* As gram_matrix, for the plan's terms and modes. Sets plan->scales. */
bool dense_gram(const struct workspace *ws, struct plan *plan, double *gram, struct error *err);

/* Fills in the passes' heights and right side, and both fits. With four-byte images it may clear
 * passes->args.single instead: they cannot keep PRECISION_PROMISE on this frame. */
bool dense_solve(struct passes *passes, const struct frame *frame, const struct modes *stack,
                 struct both_fits *fits, struct error *err);

/* Writes weight x (pixel - pivot) less the plan's terms and modes, with these coefficients. */
bool dense_render(const struct passes *passes, const struct modes *stack, double weight,
                  const double *coeffs, float *map, struct error *err);
