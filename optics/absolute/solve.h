/* The solve of one set of flats, from its maps' fits to each flat's terms, detail, PV and RMS. */
#pragma once

#include "optics/absolute/detail.h"
#include "optics/absolute/diagnosis.h"
#include "optics/absolute/figure.h"
#include "optics/absolute/map_fit.h"
#include "optics/absolute/solution.h"
#include "optics/fit/part.h"

/* Start zeroed, with the circle and solution.set, and release with solve_clear. */
struct solve {
    struct circle circle;
    struct window box; /* around it: that of the residuals and the detail */
    size_t pixels, holes[SET_MAX_MAPS];
    double detail_pv_nm[SET_MAX_MAPS]; /* of each map less its terms */
    int blind_detail;                  /* the least m past the order that is unobservable, or 0 */
    struct solution solution;
    struct diagnosis diagnosis;
    struct pv_rms figures[SET_MAX_FLATS];
    double pixel_closure_nm; /* NaN unless the detail is solved */
    double
        *diameters; /* in a classical set, [6][rows of the box]: the three flats', then the maps' */

    struct backend *backend;
    struct backend_cgls *cgls; /* NULL unless the detail is solved */
    size_t samples;            /* with data, in all the maps */
};

/* The back end's memory that the detail needs. */
size_t solve_detail_bytes(const struct set *set, const struct circle *circle);

/* Call these in this order. */
bool solve_begin(struct solve *solve, struct backend *backend, bool with_detail, struct error *err);
/* For each map, fitted as map_fit_spec asks. */
bool solve_add_map(struct solve *solve, int map, const struct analysis *analysis,
                   struct error *err);
/* `noise_nm` has that of a pixel of each map, or NaN. `refine` is a set of enum refinement. */
bool solve_terms(struct solve *solve, const double *noise_nm, unsigned refine,
                 double closure_limit_nm, struct error *err);
/* Only with detail. solve->backend->cgls.read then gives each flat's. */
bool solve_detail(struct solve *solve, struct iteration_report progress, struct error *err);
/* `details` has the pixels of each flat on the box, or NULL. */
bool solve_measure(struct solve *solve, struct workspace *ws, float *const *details,
                   struct error *err);

void solve_clear(struct solve *solve);
