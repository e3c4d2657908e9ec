#include "optics/fit/solver.h"

#include "optics/fit/cholesky.h"
#include "optics/fit/eigen.h"
#include "optics/fit/matrix_kernels.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const struct matrix_kernels *matrix_kernels = &matrix_kernels_plain;

void solver_init(void)
{
    openblas_set_num_threads(1);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        matrix_kernels = &matrix_kernels_avx512;
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        matrix_kernels = &matrix_kernels_avx2;
#endif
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
    struct eigen_range range;
    if (!eigen_range_of((struct submatrix){gram, size, solver->terms, count}, &range))
        return false;
    bool regular = range.least > 0;
    solver->gain = regular ? 1 / range.least : INFINITY;
    /* With piston among the terms the greatest eigenvalue is at least 1. Holding to that without
     * it exposes terms that all but vanish on the pupil. */
    solver->condition = regular ? sqrt(fmax(range.greatest, 1) / range.least) : INFINITY;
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

bool solver_find_dependent(const struct solver *solver, const double *gram, int size,
                           double condition, bool *flags)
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
    solver->factor = cholesky_new((struct submatrix){gram, size, solver->terms, count});
    return solver->factor != NULL;
}

typedef double padded_terms[ZERNIKE_MAX_TERMS + LANES];

/* Into the orthonormal terms that Gram-Schmidt would make of the chosen ones. */
static void substitute_forward(const struct solver *solver, const double *right_side,
                               padded_terms chosen)
{
    int count = solver->count;
    for (int i = 0; i < count; i++)
        chosen[i] = right_side[solver->terms[i]];
    memset(chosen + count, 0, LANES * sizeof *chosen);
    cholesky_forward(solver->factor, count, chosen);
}

void solver_solve(const struct solver *solver, const double *right_side, int size, double *solution)
{
    padded_terms chosen;
    memset(solution, 0, size * sizeof *solution);
    substitute_forward(solver, right_side, chosen);
    cholesky_back(solver->factor, solver->count, chosen);
    for (int i = 0; i < solver->count; i++)
        solution[solver->terms[i]] = chosen[i];
}

void solver_shares(const struct solver *solver, const double *right_side, double *shares)
{
    padded_terms chosen;
    substitute_forward(solver, right_side, chosen);
    for (int i = 0; i < solver->count; i++)
        shares[i] = chosen[i] * chosen[i];
}
