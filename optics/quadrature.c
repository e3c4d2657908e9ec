#include "optics/quadrature.h"

#include "optics/matrix.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

double gauss_node(int degree, int i, double *weight)
{
    double y = cos(M_PI * (i + 0.75) / (degree + 0.5)), slope = 1;
    for (int round = 0; round < 5; round++) {
        double before = 0, value = 1;
        for (int n = 1; n <= degree; n++) {
            double next = ((2 * n - 1) * y * value - (n - 1) * before) / n;
            before = value;
            value = next;
        }
        slope = degree * (before - y * value) / ((1 - y) * (1 + y));
        y -= value / slope;
    }
    *weight = 1 / ((1 - y) * (1 + y) * slope * slope);
    return y;
}

static struct quadrature *make_rule(int degree)
{
    int side = degree + 1, order = min_int(degree, ZERNIKE_MAX_ORDER);
    struct quadrature *rule =
        malloc(sizeof *rule + sizeof(double) * side * (side + harmonics_count(order)));
    if (!rule)
        return NULL;
    rule->degree = degree;
    rule->side = side;
    rule->count = side * side;
    for (int i = 0; i < side; i++) {
        double weight, y = gauss_node(side, i, &weight);
        rule->chords[i] = (struct chord){y, sqrt((1 - y) * (1 + y))};
        rule->row_weights[i] = weight / side;
        for (int k = 0; k < side; k++)
            rule->chebyshev[k * side + i] = cos(M_PI * (k * (2 * i + 1) % (4 * side)) / (2 * side));
    }
    rule->factors[0] = rule->chebyshev + rule->count;
    harmonics_factors(order, rule->chords, side, rule->factors[0]);
    for (int k = 0; k < order; k++)
        rule->factors[k + 1] = rule->factors[k] + (size_t)(order + 1 - k) * side;
    return rule;
}

const struct quadrature *quadrature_of(int degree)
{
    static struct quadrature *_Atomic rules[HARMONICS_MAX_DEGREE + 1];
    if (!rules[degree]) {
        struct quadrature *none = NULL, *made = make_rule(degree);
        if (!atomic_compare_exchange_strong(&rules[degree], &none, made))
            free(made);
    }
    return rules[degree];
}

void quadrature_place(const struct quadrature *rule, const struct circle *disc,
                      const struct circle *circle, double *x, double *y)
{
    double scale = disc->radius / circle->radius;
    double x0 = (disc->cx - circle->cx) / circle->radius;
    double y0 = (circle->cy - disc->cy) * circle->aspect / circle->radius;
    const double *t = rule->chebyshev + rule->side; /* T_1(t) = t */
    double y_scale = scale * (circle->aspect / disc->aspect);
    for (int row = 0; row < rule->side; row++)
        for (int node = 0; node < rule->side; node++) {
            *x++ = x0 + scale * rule->chords[row].s * t[node];
            *y++ = y0 + y_scale * rule->chords[row].y;
        }
}

void quadrature_series(const struct quadrature *rule, const double *moments, quadrature_rows series)
{
    for (int first = 0; first < rule->side; first += HARMONICS_BATCH) {
        int rows = min_int(HARMONICS_BATCH, rule->side - first);
        chebyshev_rows batch;
        harmonics_expand(rule->degree, rule->chords + first, rows, moments, batch);
        for (int k = 0; k < rule->side; k++)
            for (int i = 0; i < rows; i++)
                series[k][first + i] = batch[k][i] * rule->row_weights[first + i];
    }
}

VECTORISED void quadrature_weights(const struct quadrature *rule, const double *moments,
                                   double *weights)
{
    int side = rule->side;
    quadrature_rows series = {0};
    quadrature_series(rule, moments, series);
    memset(weights, 0, rule->count * sizeof *weights);
    for (int row = 0; row < side; row++)
        for (int k = 0; k < side; k++)
            for (int j = 0; j < side; j++)
                weights[row * side + j] += series[k][row] * rule->chebyshev[k * side + j];
}

/* Along the rows and then across them, for as many polynomials at once as fit on the stack. */
void quadrature_coefficients(const struct quadrature *rule, const double *values, int count,
                             int degree, double *coefficients)
{
    enum { ROOM = 16384 };
    int side = rule->side, harmonics = harmonics_count(degree),
        at_once = ROOM / (rule->count + side);
    for (int first = 0; first < count; first += at_once) {
        int some = min_int(at_once, count - first), rows = some * side;
        double sums[ROOM], *found = sums + (size_t)rows * side; /* [k][polynomial][row] */
        multiply_rows((struct matrix){rule->chebyshev, degree + 1, side},
                      (struct matrix){values + (size_t)first * rule->count, rows, side}, side, 1,
                      sums, rows);
        for (int k = 0; k <= degree; k++) {
            int length = degree + 1 - k;
            double *own = sums + (size_t)k * rows;
            for (int i = 0; i < some; i++)
                for (int row = 0; row < side; row++)
                    own[i * side + row] *= rule->row_weights[row];
            multiply_rows((struct matrix){own, some, side},
                          (struct matrix){rule->factors[k], length, side}, side, 1, found, length);
            for (int i = 0; i < some; i++)
                for (int j = 0; j < length; j++)
                    coefficients[(first + i) * harmonics + harmonic_index(k + j, k)] =
                        found[i * length + j];
        }
    }
}
