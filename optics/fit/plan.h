/* A plan is everything about a fit that depends on which pixels have data, but not on their
 * heights. */
#pragma once

#include "optics/backend/workspace.h"
#include "optics/basis/modes.h"
#include "optics/fit/expansion.h"
#include "optics/fit/solver.h"
#include "optics/pupil/pupil.h"

enum { TERMS_AUTO = 0, TERMS_DEFAULT = 36, TERMS_OF_PLANE = 3, TERMS_LEAST_AUTO = TERMS_OF_PLANE };

/* Condition numbers. terms=auto stays within the first; a given count warns past it, and is
 * refused past the second. */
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

/* Where a fit's time went. */
struct stages {
    double mask_ms;    /* finding the pixels and their plan, and all else */
    double basis_ms;   /* building the dense method's images, when they were not warm */
    double solve_ms;   /* the Gram matrix if it was not warm, the right side, and any refinement */
    double surface_ms; /* the last pass: rebuilding the fits, with PV and RMS */
};

/* The two fits that are made of every frame. */
enum { FITTED_WHOLE, FITTED_REMOVED, FITTED_COUNT };

struct plan {
    struct cache_entry entry;
    struct plan_spec spec;
    bool shared;
    struct mask *valid;

    struct pupil pupil;
    struct warnings warnings;
    struct circle disc;

    /* The basis's leading terms, piston first, then any removable ones that they lack. */
    struct term_list list;
    int degree;                  /* of the moments that they need */
    int size;                    /* of the Gram matrix: those terms, then any modes */
    double means[TERM_LIST_MAX]; /* of each over the pupil */
    double *gram;                /* if it is open-ended or dense */
    struct expansion expansion;  /* of the list, on the disc */

    struct solver fit;     /* a leading run of the terms, and the modes */
    struct solver removal; /* the terms that `remove` names */
    struct solver sphere;  /* piston, tilt and power, if the method is moments and they fit */

    /* For the dense method alone. */
    double scales[TERM_LIST_MAX]; /* each term or mode is its image times this */
    bool too_coarse;              /* four-byte images cannot serve, and there are no solvers */

    struct stages spent; /* on making it */
};

bool plan_spec_equal(const struct plan_spec *a, const struct plan_spec *b);

/*
 * A plan is made in two steps, between which its pupil, terms and disc can be put to use. It is the
 * caller's alone, on the caller's lane, until it is shared. NULL on failure.
 */
struct plan *plan_begin(const struct workspace *ws, struct mask *valid,
                        const struct plan_spec *spec, struct error *err);
bool plan_finish(struct plan *plan, const struct workspace *ws, struct error *err);

/* Makes a finished plan one that any lane may use. */
bool plan_share_masks(struct plan *plan, const struct workspace *ws, struct error *err);

/* Does that, and puts it in the cache. */
bool plan_share(struct plan *plan, const struct workspace *ws, struct error *err);

/* Finds a shared plan for a measured mask, or gives NULL. Any thread may read it until released. */
bool plan_find(const struct workspace *ws, struct mask *valid, const struct plan_spec *spec,
               struct plan **found, struct error *err);

/* Releases a shared plan, or frees one that is not. Accepts NULL. */
void plan_release(struct plan *plan);

/* Frees a plan that was never shared. Accepts NULL. */
void plan_free(struct plan *plan);

static inline const struct solver *plan_solver(const struct plan *plan, int which)
{
    return which == FITTED_WHOLE ? &plan->fit : &plan->removal;
}

/* A bound on a term or a mode over the pupil. */
static inline double plan_peak(const struct plan *plan, int i)
{
    const struct term_list *list = &plan->list;
    return i < list->count ? term_scale(i < list->own ? list->domain.family : FAMILY_CIRCULAR,
                                        list->terms[i], NORMALIZATION_PEAK)
                           : plan->scales[i];
}
