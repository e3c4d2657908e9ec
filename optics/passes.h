/* The two passes over a loaded frame, in the terms of a plan. Both work on pixel - pivot. */
#pragma once

#include "optics/precision.h"

struct passes {
    const struct engine *engine;
    const struct plan *plan;
    struct sweep sweep;
    struct spread heights;
    double right_side[TERM_LIST_MAX]; /* the mean over the pupil of height x each term */
};

/* What the passes leave out of the loaded frame's heights, in pixel values. */
static inline double passes_pedestal(const struct passes *passes, const struct frame *frame)
{
    return passes->sweep.pivot + frame->offset_nm / frame->scale_nm;
}

/* The first pass. It clears sweep.single if the heights' range does not suit float32. */
bool passes_project(struct passes *passes, struct error *err);

/* The sum of the plan's terms, in these amounts, as a polynomial that a back end can evaluate. */
void passes_combine(const struct plan *plan, const double *amounts, int degree,
                    struct polynomial *polynomial);

/*
 * Fits the terms that `remove` names by themselves, and makes up amounts[0] so that what they leave
 * has no mean. Returns the mean that the surface keeps. Unless piston is among them, the
 * pedestal under the heights leaks into them.
 */
double passes_fit_removed(const struct passes *passes, const struct frame *frame, double *amounts);

/* The second pass: the spread of height - polynomial, for each of BACKEND_POLYNOMIALS. */
bool passes_reduce(const struct passes *passes, const struct polynomial *polynomials,
                   struct spread *spreads, struct error *err);
