#include "optics/gram.h"

#include "optics/matrix.h"
#include "optics/quadrature.h"
#include "optics/solver.h"

#include <stdlib.h>

enum { TERMS_AT_ONCE = 64 };

/*
 * Writes the sum over the pixels of harmonic x harmonic, to half the rule's degree. Along a row,
 * T_k T_l = (T_k+l + T_k-l) / 2, so only the sum across the rows is left. `work` has room for twice
 * the rule's rows for each harmonic.
 */
VECTORISED static void sum_products(const struct quadrature *rule, const double *moments,
                                    double *work, double *products)
{
    int degree = rule->degree / 2, size = harmonics_count(degree), rows = rule->side;
    double *block = work + (size_t)size * rows;
    quadrature_rows sums; /* of T_k along the rule's rows, which stand in for those of the pixels */
    quadrature_series(rule, moments, sums);
    for (int k = 0; k <= rule->degree; k++)
        for (int row = 0; row < rows; row++)
            sums[k][row] *= k == 0 ? rows : rows / 2.0;
    for (int k = 0; k <= degree; k++) {
        int length = degree + 1 - k;
        double *next = work; /* the harmonics with l >= k, each times its row sums with T_k */
        for (int l = k; l <= degree; l++)
            for (int j = 0; j <= degree - l; j++, next += rows)
                for (int row = 0; row < rows; row++)
                    next[row] =
                        rule->factors[l][j * rows + row] * (sums[l + k][row] + sums[l - k][row]);
        multiply_rows((struct matrix){work, harmonics_count(degree - k), rows},
                      (struct matrix){rule->factors[k], length, rows}, rows, 0.5, block, length);
        next = block;
        for (int l = k; l <= degree; l++)
            for (int m = l; m <= degree; m++)
                for (int n = k; n <= degree; n++) {
                    int a = harmonic_index(m, l), b = harmonic_index(n, k);
                    products[a * size + b] = products[b * size + a] = *next++;
                }
    }
}

/*
 * Writes terms x products x terms', a band at a time and without the zeros past the terms' degrees.
 * `work` has room for TERMS_AT_ONCE rows of the products.
 */
static void change_basis(const struct expansion *terms, const double *products, double scale,
                         double *work, double *gram)
{
    int count = terms->count, size = harmonics_count(terms->rule->degree), used = 0;
    for (int first = 0; first < count; first += TERMS_AT_ONCE) {
        int some = min_int(TERMS_AT_ONCE, count - first);
        for (int i = first; i < first + some; i++)
            used = max_int(used, harmonics_count(terms->terms[i].degree));
        multiply_rows((struct matrix){expansion_row(terms, first), some, size},
                      (struct matrix){products, used, size}, used, 1, work, used);
        multiply_rows((struct matrix){work, some, used},
                      (struct matrix){terms->rows, first + some, size}, used, scale,
                      gram + (size_t)first * count, count);
    }
    gram_mirror(gram, count);
}

bool gram_matrix(const struct expansion *terms, const double *moments, size_t pixels, double *gram)
{
    const struct quadrature *rule = quadrature_of(2 * terms->rule->degree);
    size_t size = harmonics_count(terms->rule->degree);
    double *products =
        rule ? malloc(sizeof *products * size * (size + max_int(2 * rule->side, TERMS_AT_ONCE)))
             : NULL;
    if (!products)
        return false;
    double *work = products + size * size;
    sum_products(rule, moments, work, products);
    change_basis(terms, products, 1 / (double)pixels, work, gram);
    free(products);
    return true;
}
