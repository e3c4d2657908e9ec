/* The metrics that are defined by fits to Fringe terms. One pass over the frame serves every
 * such fit, whatever the measurement's own basis. Their PVs and RMSs are queued, and form_finish
 * writes them. */
#pragma once

#include "optics/metrics/metrics.h"

enum { MOST_PENDING = 4, FRINGE_TERMS = 36 };

/* Polynomials whose PV and RMS are still to be found, and where to write each, unless that is
 * NULL. */
struct pending {
    int count;
    struct polynomial polynomials[MOST_PENDING];
    struct reduction {
        double *pv_nm, *rms_nm;
    } outputs[MOST_PENDING];
};

/* The fits' plan and solvers, which stay warm for as long as the mask is steady. */
struct form_plan {
    struct cache_entry entry;
    struct plan *plan;
    struct solver plane, sphere, fringe, radial;
};

/* Start zeroed. */
struct form_metrics {
    struct form_plan *warm;
    const struct plan *plan;
    struct passes passes;
    struct frame frame;
    struct pending of_residuals, of_polynomials;
};

bool form_open(struct form_metrics *form, const struct analysis *analysis, struct error *err);

/* The rise of the best plane over one radius, along x and y. */
bool form_tilt(struct form_metrics *form, double tilt_nm[2], struct error *err);
bool form_power(struct form_metrics *form, double *power_nm, struct error *err);
bool form_pvr(struct form_metrics *form, double *fitted_pv_nm, double *residual_rms_nm,
              struct error *err);
bool form_iso(struct form_metrics *form, struct metric_values *values, struct warnings *warnings,
              struct error *err);
bool form_seidel(struct form_metrics *form, struct metric_values *values, struct warnings *warnings,
                 struct error *err);

/*
 * Draws the frame, in nanometres, less its fit to some of the Fringe terms. The set has a bit for
 * each, and piston among them. Any that the pixels cannot tell from the others is not fitted.
 */
bool form_draw_less(const struct form_metrics *form, uint64_t terms, const struct patch *image,
                    struct error *err);

/* Works out the PVs and RMSs that are pending. */
bool form_finish(struct form_metrics *form, struct workspace *ws, struct error *err);
