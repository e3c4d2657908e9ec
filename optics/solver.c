#include "optics/solver.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void solver_init(void)
{
    openblas_set_num_threads(1);
}

static double *chosen_matrix(const struct solver *solver, const double *gram, int size)
{
    int count = solver->count;
    double *matrix = malloc(sizeof *matrix * count * count);
    for (int i = 0; matrix && i < count; i++)
        for (int j = 0; j < count; j++)
            matrix[i * count + j] = gram[solver->terms[i] * size + solver->terms[j]];
    return matrix;
}

bool solver_assess(struct solver *solver, const double *gram, int size)
{
    int count = solver->count;
    solver->condition = solver->gain = 1;
    if (count == 0)
        return true;
    double *matrix = chosen_matrix(solver, gram, size);
    if (!matrix)
        return false;
    double rising[ZERNIKE_MAX_TERMS];
    int status = LAPACKE_dsyev(LAPACK_COL_MAJOR, 'N', 'L', count, matrix, count, rising);
    free(matrix);
    if (status == LAPACK_WORK_MEMORY_ERROR)
        return false;
    bool regular = status == 0 && rising[0] > 0;
    solver->gain = regular ? 1 / rising[0] : INFINITY;
    /* With piston among the terms the greatest eigenvalue is at least 1. Holding to that without
     * it exposes terms that all but vanish on the pupil. */
    solver->condition = regular ? sqrt(fmax(rising[count - 1], 1) / rising[0]) : INFINITY;
    return true;
}

bool solver_shorten(struct solver *solver, const double *gram, int size, double condition)
{
    if (solver->condition <= condition)
        return true;
    /* Adding a term never lowers the condition (Cauchy's interlacing theorem), so bisect. */
    int good = 0, bad = solver->count;
    while (bad - good > 1) {
        solver->count = (good + bad) / 2;
        if (!solver_assess(solver, gram, size))
            return false;
        *(solver->condition <= condition ? &good : &bad) = solver->count;
    }
    solver->count = good;
    return solver_assess(solver, gram, size);
}

bool solver_blame(const struct solver *solver, const double *gram, int size, double condition,
                  bool *flags)
{
    int count = solver->count;
    double *vectors = chosen_matrix(solver, gram, size), rising[ZERNIKE_MAX_TERMS];
    bool ok =
        vectors && LAPACKE_dsyev(LAPACK_COL_MAJOR, 'V', 'L', count, vectors, count, rising) == 0;
    double least = 1 / (condition * condition);
    for (int i = 0; ok && i < count; i++) {
        double share = 0;
        for (int j = 0; j < count && (j == 0 || rising[j] < least * rising[count - 1]); j++)
            share += vectors[j * count + i] * vectors[j * count + i];
        /* Terms that have no part in a combination still show in it, at about `least`. */
        flags[solver->terms[i]] = share > 100 * least;
    }
    free(vectors);
    return ok;
}

bool solver_factor(struct solver *solver, const double *gram, int size)
{
    int count = solver->count;
    if (count == 0)
        return true;
    solver->factor = chosen_matrix(solver, gram, size);
    return solver->factor &&
           LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', count, solver->factor, count) == 0;
}

/* Into the orthonormal terms that Gram-Schmidt would make of the chosen ones. */
static void substitute_forward(const struct solver *solver, const double *right_side,
                               double *chosen)
{
    int count = solver->count;
    for (int i = 0; i < count; i++)
        chosen[i] = right_side[solver->terms[i]];
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, count, solver->factor, count,
                chosen, 1);
}

void solver_solve(const struct solver *solver, const double *right_side, int size, double *solution)
{
    int count = solver->count;
    memset(solution, 0, size * sizeof *solution);
    if (count == 0)
        return;
    double chosen[ZERNIKE_MAX_TERMS];
    substitute_forward(solver, right_side, chosen);
    cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, count, solver->factor, count,
                chosen, 1);
    for (int i = 0; i < count; i++)
        solution[solver->terms[i]] = chosen[i];
}

void solver_shares(const struct solver *solver, const double *right_side, double *shares)
{
    substitute_forward(solver, right_side, shares);
    for (int i = 0; i < solver->count; i++)
        shares[i] *= shares[i];
}
