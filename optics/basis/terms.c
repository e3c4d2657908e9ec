#include "optics/basis/terms.h"

#include "optics/basis/quadrature.h"
#include "optics/basis/term_values.h"

#include <string.h>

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
    steps->to[m][0] = (struct radial_step){0};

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

static void copy_steps(const struct radial_steps *from, int last_m, struct radial_steps *to)
{
    memcpy(to->first, from->first, sizeof to->first);
    memcpy(to->to, from->to, (last_m + 1) * sizeof *to->to);
}

void terms_tabulate(const struct term_list *list, struct term_tables *tables)
{
    tables->list = *list;
    tables->circular = tables->annular = (struct wanted_terms){0};
    int own = list->domain.family == FAMILY_CIRCULAR ? 0 : list->own;
    zernike_want(list->terms, own, list->count, &tables->circular);
    copy_steps(zernike_circle_steps(), tables->circular.last_m, &tables->circle_steps);
    if (list->domain.family != FAMILY_ANNULAR)
        return;
    zernike_want(list->terms, 0, own, &tables->annular);
    double u[ANNULUS_NODES], shares[ANNULUS_NODES], hole = pow(list->domain.ratio, 2);
    for (int i = 0; i < ANNULUS_NODES; i++)
        u[i] = hole + (1 - hole) * gauss_node(ANNULUS_NODES, i, &shares[i]);
    for (int m = 0; m <= tables->annular.last_m; m++)
        annular_steps(m, u, shares, &tables->annular_steps);
}

VECTORISED void terms_evaluate(const struct term_tables *tables, const double *x, const double *y,
                               int count, double *values)
{
    for (int at = 0; at < count; at += TERMS_BATCH)
        term_values(tables,
                    (struct points){x + at, y + at, min_int(TERMS_BATCH, count - at), count},
                    values + at);
}

double term_scale(enum family family, struct term term, enum normalization normalization)
{
    return family == FAMILY_LEGENDRE && normalization == NORMALIZATION_PEAK
               ? sqrt((2 * (term.n - term.m) + 1) * (2 * term.m + 1))
               : zernike_scale(term, normalization);
}
