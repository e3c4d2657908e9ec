#include "optics/fit/gram.h"

#include "optics/base/matrix.h"

#include <stdlib.h>

enum { NARROWEST_BAND = 12, WIDEST_BAND = 64 };

/*
 * Writes terms x products x terms', a band at a time and without the zeros past the terms' degrees.
 * `work` has room for WIDEST_BAND rows of the products.
 */
static void change_basis(const struct expansion *terms, const double *products, int stride,
                         double scale, double *work, double *gram)
{
    int count = terms->count, size = harmonics_count(terms->rule->degree), used = 0;
    int band = min_int(max_int(count / 3, NARROWEST_BAND), WIDEST_BAND);
    for (int first = 0; first < count; first += band) {
        int some = min_int(band, count - first);
        for (int i = first; i < first + some; i++)
            used = max_int(used, harmonics_count(terms->terms[i].degree));
        multiply_rows((struct matrix_view){expansion_row(terms, first), some, size},
                      (struct matrix_view){products, used, stride}, used, 1, work, used);
        multiply_rows((struct matrix_view){work, some, used},
                      (struct matrix_view){terms->rows, first + some, size}, used, scale,
                      gram + (size_t)first * count, count);
    }
    gram_mirror(gram, count);
}

bool gram_matrix(const struct expansion *terms, const double *moments, size_t pixels, double *gram)
{
    const struct quadrature *rule = quadrature_of(2 * terms->rule->degree);
    size_t stride = harmonics_count(terms->rule->degree) + QUADRATURE_OVERRUN;
    double *products = rule ? malloc(sizeof *products * stride * (stride + WIDEST_BAND)) : NULL;
    if (!products)
        return false;
    quadrature_products(rule, moments, products, stride);
    gram_mirror(products, stride);
    change_basis(terms, products, stride, 1 / (double)pixels, products + stride * stride, gram);
    free(products);
    return true;
}
