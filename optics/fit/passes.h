/* A fit's two passes over a loaded frame: one projects the heights on a plan's terms, and one
 * takes the residuals' stats. Both work on pixel - pivot. */
#pragma once

#include "optics/fit/precision.h"

struct passes {
    const struct workspace *ws;
    const struct plan *plan;
    struct pass_args args;
    struct stats heights;
    double right_side[TERM_LIST_MAX]; /* the mean over the pupil of height x each term */
};

/* What either method finds, in pixel values. */
struct both_fits {
    struct fitted {
        double coeffs[TERM_LIST_MAX]; /* as from passes_fit */
        double mean;
        struct stats stats; /* of what is left, about that mean */
    } fitted[FITTED_COUNT];
    int iterations;
    struct stages stages;
};

/* Of what the fit leaves, about zero. */
static inline double fitted_rms(const struct fitted *fitted, const struct plan *plan)
{
    return hypot(fitted->mean, sqrt(fitted->stats.squares / (double)plan->pupil.pixels));
}

/* What the passes leave out of the loaded frame's heights, in pixel values. */
static inline double passes_pedestal(const struct passes *passes, const struct frame *frame)
{
    return passes->args.pivot + frame->offset_nm / frame->scale_nm;
}

/*
 * Starts what the back end can do while the host works on. The plan may be unfinished. A new mask's
 * moments are followed by the heights'.
 */
bool passes_start(const struct passes *passes, enum next_pass next, struct error *err);

/* The first pass. It clears args.single if the heights' range does not suit float32. */
bool passes_project(struct passes *passes, struct error *err);

/* Fits a solver's terms, and returns the mean that they leave, which coeffs[0] then takes up
 * too. Unless piston is among them, the pedestal under the heights leaks into them. */
double passes_fit(const struct passes *passes, const struct frame *frame,
                  const struct solver *solver, double *coeffs);

/* The second pass: the stats of height - polynomial, for each of BACKEND_POLYNOMIALS. */
bool passes_reduce(const struct passes *passes, const struct polynomial *polynomials,
                   struct stats *stats, struct error *err);

/* Both passes. */
bool passes_solve(struct passes *passes, const struct frame *frame, struct both_fits *fits,
                  struct error *err);

/* Writes weight x (pixel - pivot) less the plan's terms, with these coefficients. */
bool passes_render(const struct passes *passes, double weight, const double *coeffs, float *map,
                   struct error *err);
