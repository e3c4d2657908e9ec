/* The terms of any basis, evaluated on the part that they are fitted to. */
#pragma once

#include "optics/basis/zernike.h"

/* The removable terms other than piston, which a basis may lack. */
enum { TERM_LIST_MAX = ZERNIKE_MAX_TERMS + 8 };

/* Where a family is orthonormal, in the unit circle's coordinates. */
struct domain {
    enum family family;
    double ratio;                         /* annular: the inner radius */
    double x, y, half_width, half_height; /* Legendre: the rectangle */
};

/* The first `own` are of the domain's family, and the rest are Zernike's circle polynomials. */
struct term_list {
    struct domain domain;
    int own, count;
    struct term terms[TERM_LIST_MAX];
};

/* All that evaluating a list takes. It holds no pointers, so it can go to the GPU as it is. */
struct term_tables {
    struct term_list list;
    struct wanted_terms circular, annular;
    struct radial_steps circle_steps, annular_steps;
};

/* Steps that the list never takes are left unset. */
void terms_tabulate(const struct term_list *list, struct term_tables *tables);

/* Writes values[i * count + j]: term i, at unit RMS, at the point (x[j], y[j]). */
void terms_evaluate(const struct term_tables *tables, const double *x, const double *y, int count,
                    double *values);

/* A coefficient in this normalization is the unit-RMS one times this. */
double term_scale(enum family family, struct term term, enum normalization normalization);
