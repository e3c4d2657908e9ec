/* Everything about a fit that depends on which pixels have data, but not on their heights. */
#pragma once

#include "optics/dense/modes.h"
#include "optics/engine.h"
#include "optics/pupil.h"
#include "optics/quadrature.h"
#include "optics/solver.h"
#include "optics/terms.h"

enum { TERMS_AUTO = 0, TERMS_DEFAULT = 36, TERMS_LEAST_AUTO = 3 };
enum { PLAN_MAX_NODES = (ZERNIKE_MAX_ORDER + 1) * (ZERNIKE_MAX_ORDER + 1) };

/*
 * terms=auto stays within the first; a given count warns past it, and is refused past the second.
 */
#define CONDITION_DOUBTFUL 300.0
#define CONDITION_REFUSED 1e4

enum fit_method { METHOD_MOMENTS, METHOD_DENSE };

/* Modes are fitted by the dense method. `terms` then counts them, and the basis must be Fringe. */
struct modes_spec {
    const struct modes *stack; /* NULL, or borrowed for as long as the fit is used */
    char id[MODES_ID_SIZE];    /* that stack's, or empty: what is compared afterwards */
    int zernike_terms;         /* so many Fringe terms are fitted with them */
};

struct plan_spec {
    struct pupil_spec pupil;
    int basis;       /* enum basis */
    int terms;       /* TERMS_AUTO, or up to the basis's max_terms */
    unsigned remove; /* a set of enum aberration */
    int most_terms;  /* for TERMS_AUTO, in place of TERMS_DEFAULT; or 0 */
    bool open_ended; /* keep the Gram matrix, and leave the choice of terms to the caller */
    int method;      /* enum fit_method */
    bool single;     /* whether the dense method holds its images in four bytes a pixel */
    struct modes_spec modes;
};

struct plan {
    struct cache_entry entry;
    struct plan_spec spec;
    struct bitmask *valid;

    struct pupil pupil;
    struct warnings warnings;
    struct circle disc;
    int degree;

    /* The basis's leading terms, piston first, then any removable ones that they lack. */
    struct term_list list;
    double means[TERM_LIST_MAX]; /* of each term over the pupil */
    double *gram;                /* if it is open-ended */
    struct quadrature *rule;
    double *at_nodes; /* [term][node] */

    struct solver fit;     /* a leading run of the terms */
    struct solver removal; /* the terms that `remove` names */
};

bool plan_spec_equal(const struct plan_spec *a, const struct plan_spec *b);

/* One for the caller alone. NULL on failure. */
struct plan *plan_new(const struct engine *engine, const struct bitmask *valid,
                      const struct plan_spec *spec, struct error *err);
void plan_free(struct plan *plan); /* accepts NULL */

/* From the cache (*warm) or newly made. NULL on failure. Any thread may read it until released. */
struct plan *plan_get(const struct engine *engine, const struct bitmask *valid,
                      const struct plan_spec *spec, bool *warm, struct error *err);

/* Accepts NULL. */
void plan_release(const struct engine *engine, struct plan *plan);

/* The highest among a solver's terms. */
int plan_degree_of(const struct plan *plan, const struct solver *solver);
