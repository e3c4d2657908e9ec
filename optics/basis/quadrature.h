/*
 * A few hundred nodes on the unit disc that stand in for all the pixels: a basis need only evaluate
 * itself there. Gauss-Legendre across the rows and Gauss-Chebyshev along them, so that a product of
 * two harmonics up to the degree integrates exactly.
 */
#pragma once

#include "optics/basis/harmonics.h"

enum { QUADRATURE_OVERRUN = 3 };

struct quadrature {
    int degree;
    int side, count; /* rows (and nodes in each), and their product */
    struct chord chords[HARMONICS_MAX_DEGREE + 1];
    double row_weights[HARMONICS_MAX_DEGREE + 1];
    double *factors[ZERNIKE_MAX_ORDER + 1]; /* P(n, k), as [k][n - k][row], as far as a term goes */
    double *chebyshev;                      /* [k][node in the row] */
    const struct quadrature_lanes *lanes;   /* both again, laid out for vectors */
};

/* Root i of the Legendre polynomial of this degree, and its share of 1. */
double gauss_node(int degree, int i, double *weight);

/* Made once, and kept. NULL when memory runs out. */
const struct quadrature *quadrature_of(int degree);

/* Where the nodes lie in a circle's coordinates, the rule covering `disc`. */
void quadrature_place(const struct quadrature *rule, const struct circle *disc,
                      const struct circle *circle, double *x, double *y);

/*
 * From a map's moments, the node weights W for which sum(W p(nodes)) = sum(map p(pixels)) for every
 * polynomial p up to the degree.
 */
void quadrature_weights(const struct quadrature *rule, const double *moments, double *weights);

/* From a map's moments, the sum over the pixels of map x harmonic x harmonic, to half the rule's
 * degree. Each row is right as far as the diagonal, and needs room for QUADRATURE_OVERRUN more. */
void quadrature_products(const struct quadrature *rule, const double *moments, double *products,
                         size_t stride);

/* From a polynomial's values at the nodes, its harmonic coefficients up to `degree`. */
void quadrature_coefficients(const struct quadrature *rule, const double *values, int degree,
                             double *coefficients);
