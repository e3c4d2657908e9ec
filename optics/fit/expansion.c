#include "optics/fit/expansion.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = (ZERNIKE_MAX_ORDER + 1) * (ZERNIKE_MAX_ORDER + 1) };

/* Writes values[term][node]. */
static void evaluate(const struct term_list *list, const struct quadrature *rule,
                     const struct circle *circle, const struct circle *disc, double *values)
{
    struct term_tables tables;
    double x[MOST_NODES], y[MOST_NODES];
    terms_tabulate(list, &tables);
    quadrature_place(rule, disc, circle, x, y);
    terms_evaluate(&tables, x, y, rule->count, values);
}

bool expansion_make(struct expansion *expansion, const struct term_list *list,
                    const struct circle *circle, const struct circle *disc, int degree)
{
    const struct quadrature *rule = expansion->rule = quadrature_of(degree);
    int count = expansion->count = list->count, harmonics = harmonics_count(degree);
    expansion->rows = calloc((size_t)count * harmonics, sizeof(double));
    double *values = rule ? malloc(sizeof *values * count * rule->count) : NULL;
    bool ok = expansion->rows && values;
    if (ok)
        evaluate(list, rule, circle, disc, values);
    for (int i = 0; ok && i < count; i++) {
        const double *own = values + (size_t)i * rule->count;
        double reach = list->domain.family == FAMILY_CIRCULAR
                           ? zernike_scale(list->terms[i], NORMALIZATION_PEAK)
                           : fabs(own[cblas_idamax(rule->count, own, 1)]);
        expansion->terms[i] = (struct expanded_term){list->terms[i].n, reach};
        quadrature_coefficients(rule, own, list->terms[i].n, expansion_row(expansion, i));
    }
    free(values);
    return ok;
}

void expansion_project(const struct expansion *expansion, const double *moments, size_t pixels,
                       double *means)
{
    for (int i = 0; i < expansion->count; i++)
        means[i] = cblas_ddot(harmonics_count(expansion->terms[i].degree),
                              expansion_row(expansion, i), 1, moments, 1) /
                   (double)pixels;
}

void expansion_combine(const struct expansion *expansion, const double *coeffs,
                       struct polynomial *polynomial)
{
    polynomial->degree = 0;
    memset(polynomial->coefficients, 0, harmonics_count(expansion->rule->degree) * sizeof(double));
    for (int i = 0; i < expansion->count; i++)
        if (coeffs[i] != 0) {
            int degree = expansion->terms[i].degree;
            cblas_daxpy(harmonics_count(degree), coeffs[i], expansion_row(expansion, i), 1,
                        polynomial->coefficients, 1);
            polynomial->degree = max_int(polynomial->degree, degree);
        }
}
