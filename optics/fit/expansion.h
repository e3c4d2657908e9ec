/* A list of terms written in the harmonics of a working disc. It turns a map's moments into sums
 * of map x term, and the terms' coefficients into a polynomial, whatever the basis and its
 * circle. */
#pragma once

#include "optics/backend/backend.h"
#include "optics/basis/quadrature.h"
#include "optics/basis/terms.h"

struct expansion {
    int count;
    const struct quadrature *rule; /* of its degree */
    struct placement disc;
    double *rows; /* [term][harmonic], all zero past the term's own degree */
    struct expanded_term {
        int degree;
        double reach; /* about its greatest magnitude on the disc, unless the list is circular */
    } terms[TERM_LIST_MAX];
};

/*
 * No term may pass `degree`. False when memory runs out. The caller frees expansion->rows, after a
 * failure too.
 */
bool expansion_make(struct expansion *expansion, const struct term_list *list,
                    const struct circle *circle, const struct circle *disc, int degree);

static inline double *expansion_row(const struct expansion *expansion, int term)
{
    return expansion->rows + (size_t)term * harmonics_count(expansion->rule->degree);
}

/* From a map's moments over so many pixels, the mean of map x each term. */
void expansion_project(const struct expansion *expansion, const double *moments, size_t pixels,
                       double *means);

/* The sum of the terms, with these coefficients. Its degree is that of the highest one present. */
void expansion_combine(const struct expansion *expansion, const double *coeffs,
                       struct polynomial *polynomial);
