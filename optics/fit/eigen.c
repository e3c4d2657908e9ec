#include "optics/fit/eigen.h"

#include "optics/base/matrix.h"
#include "optics/fit/matrix_kernels.h"

#include <float.h>
#include <math.h>

/* With fewer rows, float32 saves less than the Rayleigh quotients cost. */
enum { LEAST_ROWS_IN_SINGLE = 100 };

/* The greatest eigenvalue over the least. Past it, float32 says too little about the least. */
#define MOST_RATIO_IN_SINGLE 64

static double rayleigh_quotient(const struct householder *job, const double *v)
{
    double sum = 0;
    for (int i = 0; i < job->matrix.count; i++) {
        const double *row = job->matrix.values + (size_t)i * job->matrix.size;
        sum += v[i] * (2 * job->scale * cblas_ddot(i, row, 1, v, 1) +
                       (row[i] * job->scale - job->centre) * v[i]);
    }
    return sum / dot(v, v, job->matrix.count);
}

/*
 * Float32 halves the work, and keeps the largest matrix in a core's own cache. It yields the two
 * eigenvectors, and their Rayleigh quotients in float64 square its error. A round part's
 * eigenvalues lie near their mean, so that is taken off first. False if the matrix is unsuited.
 */
static bool ends_in_single(struct householder job, double mean, struct eigen_range *ends)
{
    job.centre = mean;
    job.floor = mean / MOST_RATIO_IN_SINGLE - mean;
    struct tridiagonal reduced;
    if (!matrix_kernels->reduce_single(&job, &reduced))
        return false;
    struct eigen_range rough = tridiagonal_ends(&reduced);
    if (!(mean + rough.greatest <= MOST_RATIO_IN_SINGLE * (mean + rough.least)))
        return false;
    eigenvector vectors[2] = {0};
    tridiagonal_vector(&reduced, rough.least, -1, vectors[0]);
    tridiagonal_vector(&reduced, rough.greatest, 1, vectors[1]);
    matrix_kernels->reflect(&job, vectors);
    double least = rayleigh_quotient(&job, vectors[0]),
           greatest = rayleigh_quotient(&job, vectors[1]);
    *ends = (struct eigen_range){mean + least, mean + greatest};
    return fabs(least - rough.least) + fabs(greatest - rough.greatest) <=
           EIGEN_WORST_ERROR / 2 * ends->least;
}

bool eigen_range_of(struct submatrix gram, struct eigen_range *range)
{
    double largest = DBL_MIN, trace = 0;
    for (int i = 0; i < gram.count; i++) {
        double entry = gram.values[(size_t)gram.positions[i] * (gram.size + 1)];
        largest = entry > largest ? entry : largest;
        trace += entry;
    }
    /* In this unit the greatest eigenvalue is from 1 to twice the count, so limits are fixed. */
    double unit = ldexp(1, ilogb(largest));
    size_t strips = strips_before((int)round_up(gram.count, BAND_ROWS), WIDEST_DOUBLES);
    struct householder job = {gram, 1 / unit, 0, -INFINITY, kernel_alloc(strips * WIDEST_BYTES)};
    if (!job.strips)
        return false;
    struct eigen_range ends;
    if (gram.count < LEAST_ROWS_IN_SINGLE || !submatrix_leads(gram) ||
        !ends_in_single(job, trace / gram.count / unit, &ends)) {
        struct tridiagonal reduced;
        ends = matrix_kernels->reduce_double(&job, &reduced) ? tridiagonal_ends(&reduced)
                                                             : (struct eigen_range){NAN, NAN};
    }
    free(job.strips);
    *range = (struct eigen_range){unit * ends.least, unit * ends.greatest};
    return true;
}
