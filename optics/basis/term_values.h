/* The values of terms at points: a batch at a time on the host, and one a thread on the GPU. */
#pragma once

#include "optics/base/common.h"
#include "optics/basis/terms.h"

#include <math.h>

/* A kernel writes to whatever can be assigned a double. */
#ifdef __CUDACC__
#define FOR_ANY_VALUE template <class term_value> static inline __device__
enum { TERMS_BATCH = 1 };
#else
#define FOR_ANY_VALUE static inline
typedef double term_value;
enum { TERMS_BATCH = 64 };
#endif

/* Up to TERMS_BATCH of them. Term i at point j goes to values[i * stride + j]. */
struct points {
    const double *x, *y;
    int count;
    size_t stride;
};

FOR_ANY_VALUE void write_term(const struct wanted_terms *wanted, int n, int m, const double *radial,
                              const double *angular, struct points at, term_value *values)
{
    int slot = wanted->slot[n][m + ZERNIKE_MAX_ORDER];
    double norm = wanted->norm[n][m != 0];
    for (int i = 0; slot && i < at.count; i++)
        values[(slot - 1) * at.stride + i] = norm * radial[i] * angular[i];
}

/* Z(m + 2j, m) is P_j(2 r^2 - 1) times the real or imaginary part of (x + iy)^m. */
FOR_ANY_VALUE void zernike_values(const struct wanted_terms *wanted,
                                  const struct radial_steps *recurrence, struct points at,
                                  term_value *values)
{
    double u[TERMS_BATCH], real[TERMS_BATCH], imaginary[TERMS_BATCH], before[TERMS_BATCH],
        radial[TERMS_BATCH];
    for (int i = 0; i < at.count; i++) {
        u[i] = 2 * (at.x[i] * at.x[i] + at.y[i] * at.y[i]) - 1;
        real[i] = 1;
        imaginary[i] = 0;
    }
    for (int m = 0; m <= wanted->last_m; m++) {
        for (int i = 0; i < at.count; i++) {
            before[i] = 0;
            radial[i] = recurrence->first[m];
        }
        for (int n = m; n <= wanted->last_n[m]; n += 2) {
            struct radial_step step = recurrence->to[m][(n - m) / 2];
            for (int i = 0; n > m && i < at.count; i++) {
                double next = (step.slope * u[i] + step.level) * radial[i] - step.back * before[i];
                before[i] = radial[i];
                radial[i] = next;
            }
            write_term(wanted, n, m, radial, real, at, values);
            if (m > 0)
                write_term(wanted, n, -m, radial, imaginary, at, values);
        }
        for (int i = 0; i < at.count; i++) {
            double next = real[i] * at.x[i] - imaginary[i] * at.y[i];
            imaginary[i] = real[i] * at.y[i] + imaginary[i] * at.x[i];
            real[i] = next;
        }
    }
}

/* At unit RMS from -1 to 1. */
SHARED_INLINE void legendre_series(double t, int degree, double *series)
{
    double before = 0, now = 1;
    for (int n = 0; n <= degree; n++) {
        series[n] = sqrt(2.0 * n + 1) * now;
        double next = ((2 * n + 1) * t * now - n * before) / (n + 1);
        before = now;
        now = next;
    }
}

FOR_ANY_VALUE void legendre_values(const struct term_list *list, struct points at,
                                   term_value *values)
{
    const struct domain *box = &list->domain;
    int degree = list->terms[list->own - 1].n;
    for (int j = 0; j < at.count; j++) {
        double across[ZERNIKE_MAX_ORDER + 1], up[ZERNIKE_MAX_ORDER + 1];
        legendre_series((at.x[j] - box->x) / box->half_width, degree, across);
        legendre_series((at.y[j] - box->y) / box->half_height, degree, up);
        for (int i = 0; i < list->own; i++) {
            struct term term = list->terms[i];
            values[i * at.stride + j] = across[term.n - term.m] * up[term.m];
        }
    }
}

/* Each term of the list, at unit RMS. */
FOR_ANY_VALUE void term_values(const struct term_tables *tables, struct points at,
                               term_value *values)
{
    if (tables->list.domain.family == FAMILY_LEGENDRE)
        legendre_values(&tables->list, at, values);
    if (tables->list.domain.family == FAMILY_ANNULAR)
        zernike_values(&tables->annular, &tables->annular_steps, at, values);
    zernike_values(&tables->circular, &tables->circle_steps, at, values);
}
