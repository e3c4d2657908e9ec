/* The normal equations of some of a Gram matrix's terms: their condition and their solution. */
#pragma once

#include "optics/base/matrix.h"
#include "optics/basis/zernike.h"

#include <string.h>

struct solver {
    int count;
    int terms[ZERNIKE_MAX_TERMS]; /* positions in the Gram matrix */
    double condition;             /* of the design matrix; infinite when it is singular */
    double gain;    /* 1 / the least eigenvalue: the most that an error in the right side grows */
    double *factor; /* see cholesky.h; NULL until solver_factor has succeeded */
};

/*
 * Chooses the matrix kernels, and holds the linear algebra library to the calling thread. Call
 * once, before any other use.
 */
void solver_init(void);

/* Sets condition and gain for the chosen count and terms. False when memory runs out. */
bool solver_assess(struct solver *solver, const double *gram, int size);

/*
 * Shortens an assessed solver to its longest run of leading terms within a condition, and leaves
 * it assessed. False when memory runs out.
 */
bool solver_shorten(struct solver *solver, const double *gram, int size, double condition);

/*
 * Flags, by position in the Gram matrix, the chosen terms that take part in the combinations that
 * raise the condition above this one. False when memory runs out.
 */
bool solver_find_dependent(const struct solver *solver, const double *gram, int size,
                           double condition, bool *flags);

/* For terms of a modest condition. The caller frees solver->factor. False when memory runs out. */
bool solver_factor(struct solver *solver, const double *gram, int size);

/* Both arrays follow the Gram matrix. Terms that were not chosen come out as zero. */
void solver_solve(const struct solver *solver, const double *right_side, int size,
                  double *solution);

/* The mean square that each chosen term explains beyond those before it. */
void solver_shares(const struct solver *solver, const double *right_side, double *shares);
