#include "optics/fit/expansion.h"

#include "optics/fit/zernike_products.h"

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

/* For any family: from the terms' values at the rule's nodes. */
static bool expand_by_quadrature(struct expansion *expansion, const struct term_list *list,
                                 const struct circle *circle, const struct circle *disc)
{
    const struct quadrature *rule = expansion->rule;
    double *values = malloc(sizeof *values * list->count * rule->count);
    if (!values)
        return false;
    evaluate(list, rule, circle, disc, values);
    for (int i = 0; i < list->count; i++) {
        const double *own = values + (size_t)i * rule->count;
        expansion->terms[i].reach = fabs(own[cblas_idamax(rule->count, own, 1)]);
        quadrature_coefficients(rule, own, list->terms[i].n, expansion_row(expansion, i));
    }
    free(values);
    return true;
}

bool expansion_make(struct expansion *expansion, const struct term_list *list,
                    const struct circle *circle, const struct circle *disc, int degree)
{
    int count = expansion->count = list->count, harmonics = harmonics_count(degree),
        degrees[TERM_LIST_MAX];
    for (int i = 0; i < count; i++)
        expansion->terms[i].degree = degrees[i] = list->terms[i].n;
    expansion->disc = harmonics_place(disc, circle);
    expansion->rule = quadrature_of(degree);
    expansion->rows = calloc((size_t)count * harmonics, sizeof(double));
    if (!expansion->rule || !expansion->rows)
        return false;
    if (list->domain.family != FAMILY_CIRCULAR)
        return expand_by_quadrature(expansion, list, circle, disc);
    struct harmonic_series one = {&(double){1}, 0, expansion->disc};
    return zernike_products(one, list->terms, count, degrees, expansion->rows, harmonics);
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
