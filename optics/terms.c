#include "optics/terms.h"

#include "optics/quadrature.h"

enum { ANNULUS_NODES = 64 };

/*
 * Mahajan's radial polynomials for one m, by the Stieltjes procedure: those in r^2 that are
 * orthonormal over the annulus under the weight r^2m. `u` is 2 r^2 - 1 at each node.
 */
static void annular_steps(int m, const double *u, const double *shares, struct radial_steps *steps)
{
    double weights[ANNULUS_NODES], before[ANNULUS_NODES], now[ANNULUS_NODES], total = 0;
    for (int i = 0; i < ANNULUS_NODES; i++)
        total += weights[i] = shares[i] * pow((u[i] + 1) / 2, m);
    for (int i = 0; i < ANNULUS_NODES; i++) {
        before[i] = 0;
        now[i] = 1 / sqrt(total);
    }
    steps->first[m] = 1 / sqrt(total * (m + 1));

    double last_norm = 0;
    for (int n = m + 2; n <= ZERNIKE_MAX_ORDER; n += 2) {
        double centre = 0, norm = 0;
        for (int i = 0; i < ANNULUS_NODES; i++)
            centre += weights[i] * u[i] * now[i] * now[i];
        for (int i = 0; i < ANNULUS_NODES; i++) {
            double next = (u[i] - centre) * now[i] - last_norm * before[i];
            before[i] = now[i];
            now[i] = next;
            norm += weights[i] * next * next;
        }
        norm = sqrt(norm);
        for (int i = 0; i < ANNULUS_NODES; i++)
            now[i] /= norm;
        /* The steps carry each polynomial over sqrt(n + 1), as those of the circle do. */
        double slope = sqrt((n - 1.0) / (n + 1)) / norm;
        steps->to[m][(n - m) / 2] = (struct radial_step){
            slope, -centre * slope, last_norm / norm * sqrt(fmax(n - 3, 0) / (n + 1))};
        last_norm = norm;
    }
}

static void evaluate_annular(const struct term_list *list, const double *x, const double *y,
                             int count, double *values)
{
    double u[ANNULUS_NODES], shares[ANNULUS_NODES], hole = pow(list->domain.ratio, 2);
    for (int i = 0; i < ANNULUS_NODES; i++)
        u[i] = hole + (1 - hole) * gauss_node(ANNULUS_NODES, i, &shares[i]);
    struct radial_steps steps;
    for (int m = 0; m <= ZERNIKE_MAX_ORDER; m++)
        annular_steps(m, u, shares, &steps);
    zernike_evaluate_with(&steps, list->terms, list->own, x, y, count, values);
}

/* At unit RMS from -1 to 1. */
static void legendre_series(double t, int degree, double *series)
{
    double before = 0, now = 1;
    for (int n = 0; n <= degree; n++) {
        series[n] = sqrt(2 * n + 1) * now;
        double next = ((2 * n + 1) * t * now - n * before) / (n + 1);
        before = now;
        now = next;
    }
}

static void evaluate_legendre(const struct term_list *list, const double *x, const double *y,
                              int count, double *values)
{
    const struct domain *box = &list->domain;
    int degree = list->terms[list->own - 1].n;
    for (int j = 0; j < count; j++) {
        double across[ZERNIKE_MAX_ORDER + 1], up[ZERNIKE_MAX_ORDER + 1];
        legendre_series((x[j] - box->x) / box->half_width, degree, across);
        legendre_series((y[j] - box->y) / box->half_height, degree, up);
        for (int i = 0; i < list->own; i++) {
            struct term term = list->terms[i];
            values[(size_t)i * count + j] = across[term.n - term.m] * up[term.m];
        }
    }
}

void terms_evaluate(const struct term_list *list, const double *x, const double *y, int count,
                    double *values)
{
    int own = list->domain.family == FAMILY_CIRCULAR ? 0 : list->own;
    if (own > 0)
        (list->domain.family == FAMILY_ANNULAR ? evaluate_annular
                                               : evaluate_legendre)(list, x, y, count, values);
    zernike_evaluate(list->terms + own, list->count - own, x, y, count,
                     values + (size_t)own * count);
}

double term_scale(enum family family, struct term term, enum normalization normalization)
{
    return family == FAMILY_LEGENDRE && normalization == NORMALIZATION_PEAK
               ? sqrt((2 * (term.n - term.m) + 1) * (2 * term.m + 1))
               : zernike_scale(term, normalization);
}
