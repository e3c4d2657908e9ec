#include "optics/basis/quadrature.h"

#include "optics/base/vector.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = HARMONICS_MAX_DEGREE + 1,
    MOST_VECTORS = ZERNIKE_MAX_ORDER / LANES + 1, /* for k, as far as a term goes */
};
_Static_assert(QUADRATURE_OVERRUN == LANES - 1, "a vector may begin at the last harmonic");

/* With k across the lanes. The factors stop at the middle row, and are zero where n < k. */
struct quadrature_lanes {
    vector *chebyshev;             /* [k / LANES][node in the row] */
    vector *factors[MOST_VECTORS]; /* [k / LANES][n - the first lane's k][row] */
};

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

static int upper_rows(int side)
{
    return (side + 1) / 2;
}

/* A rule, and all that it points to. */
struct rule_storage {
    struct quadrature rule;
    struct quadrature_lanes lanes;
    _Alignas(sizeof(vector)) vector tables[];
};

static void fill_lanes(const struct quadrature *rule, int order, struct quadrature_lanes *lanes)
{
    int side = rule->side, rows = upper_rows(side), vectors = vectors_for(order + 1);
    lanes->factors[0] = lanes->chebyshev + vectors * side;
    for (int v = 1; v < vectors; v++)
        lanes->factors[v] = lanes->factors[v - 1] + (vectors + 1 - v) * LANES * rows;
    for (int k = 0; k <= order; k++) {
        int v = k / LANES, lane = k % LANES;
        for (int node = 0; node < side; node++)
            lanes->chebyshev[v * side + node][lane] = rule->chebyshev[k * side + node];
        for (int n = k; n <= order; n++)
            for (int row = 0; row < rows; row++) /* a middle row is its own mirror image */
                lanes->factors[v][(n - v * LANES) * rows + row][lane] =
                    rule->factors[k][(n - k) * side + row] / (2 * row + 1 == side ? 2 : 1);
    }
}

static struct quadrature *make_rule(int degree)
{
    int side = degree + 1, order = min_int(degree, ZERNIKE_MAX_ORDER),
        vectors = vectors_for(order + 1);
    size_t in_lanes = vectors * side + harmonics_count(vectors - 1) * LANES * upper_rows(side),
           plain = vectors_for(side * (side + harmonics_count(order))),
           bytes = sizeof(struct rule_storage) + sizeof(vector) * (in_lanes + plain);
    struct rule_storage *storage = aligned_alloc(sizeof(vector), bytes);
    if (!storage)
        return NULL;
    memset(storage, 0, bytes);
    struct quadrature *rule = &storage->rule;
    rule->lanes = &storage->lanes;
    storage->lanes.chebyshev = storage->tables;
    rule->chebyshev = (double *)(storage->tables + in_lanes);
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
    fill_lanes(rule, order, &storage->lanes);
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
    struct placement place = harmonics_place(disc, circle);
    const double *t = rule->chebyshev + rule->side; /* T_1(t) = t */
    for (int row = 0; row < rule->side; row++)
        for (int node = 0; node < rule->side; node++) {
            *x++ = place.x + place.width * rule->chords[row].s * t[node];
            *y++ = place.y + place.height * rule->chords[row].y;
        }
}

typedef double quadrature_rows[MOST_ROWS][MOST_ROWS]; /* [k][row] */

/* Of a map with these moments: each row's series in T_k, times the row's weight. */
static void row_series(const struct quadrature *rule, const double *moments, quadrature_rows series)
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
    row_series(rule, moments, series);
    memset(weights, 0, rule->count * sizeof *weights);
    for (int row = 0; row < side; row++)
        for (int k = 0; k < side; k++)
            for (int j = 0; j < side; j++)
                weights[row * side + j] += series[k][row] * rule->chebyshev[k * side + j];
}

/*
 * Sums along the rows, for LANES values of k. P(n, k) is even or odd in y as n - k is, so each row
 * can be folded onto its mirror image: one way for even n, and the other for odd.
 */
typedef vector folded_sums[MOST_ROWS / 2 + 1][2];

static void fold(const vector *upper, const vector *lower, vector folded[2])
{
    vector mirrored = *lower * (vector){1, -1, 1, -1};
    folded[0] = *upper + mirrored;
    folded[1] = *upper - mirrored;
}

/* For each harmonic up to `degree`, the total over the rows of weight x sum x P(n, k). The
 * weights are even in y, or `odd`. It may overwrite QUADRATURE_OVERRUN places past the last
 * total. */
static void sum_across(const struct quadrature *rule, folded_sums *sums, const double *weights,
                       bool odd, int degree, double *totals)
{
    int rows = upper_rows(rule->side);
    /* In this order, what the lanes past k = n overwrite gets its own value later. */
    for (int v = degree / LANES; v >= 0; v--) {
        const vector *factors = rule->lanes->factors[v];
        for (int n = v * LANES; n <= degree; n += LANES, factors += LANES * rows) {
            vector found[LANES] = {0};
            for (int row = 0; row < rows; row++) {
                vector weighted[] = {weights[row] * sums[v][row][odd],
                                     weights[row] * sums[v][row][!odd]};
                EACH_OF (i, LANES)
                    found[i] += factors[i * rows + row] * weighted[i % 2];
            }
            EACH_OF (i, LANES)
                if (n + i <= degree)
                    VECTOR_AT(totals + harmonic_index(n + i, v * LANES)) = found[i];
        }
    }
}

/* Of value x T_k, for two rows and their mirror images at a time. */
static void sum_along(const struct quadrature *rule, const double *values, int degree,
                      folded_sums *sums)
{
    int side = rule->side, rows = upper_rows(side);
    for (int row = 0; row < rows; row += 2) {
        int next = min_int(row + 1, rows - 1);
        int four[] = {row, side - 1 - row, next, side - 1 - next};
        for (int v = 0; v <= degree / LANES; v++) {
            const vector *chebyshev = rule->lanes->chebyshev + v * side;
            vector found[4] = {0};
            for (int node = 0; node < side; node++)
                EACH_OF (i, 4)
                    found[i] += values[(size_t)four[i] * side + node] * chebyshev[node];
            fold(&found[0], &found[1], sums[v][row]);
            fold(&found[2], &found[3], sums[v][next]);
        }
    }
}

VECTORISED void quadrature_coefficients(const struct quadrature *rule, const double *values,
                                        int degree, double *coefficients)
{
    folded_sums sums[MOST_VECTORS];
    double found[ZERNIKE_MAX_TERMS + QUADRATURE_OVERRUN];
    sum_along(rule, values, degree, sums);
    sum_across(rule, sums, rule->row_weights, false, degree, found);
    memcpy(coefficients, found, harmonics_count(degree) * sizeof *found);
}

/* Along a row, T_k T_l = (T_k+l + T_k-l) / 2, so only the sum across the rows is left. */
VECTORISED void quadrature_products(const struct quadrature *rule, const double *moments,
                                    double *products, size_t stride)
{
    enum { ZERO = ZERNIKE_MAX_ORDER };
    int degree = rule->degree / 2, side = rule->side;
    quadrature_rows series;
    row_series(rule, moments, series);
    /* [row][ZERO + k]: half the sum of T_|k|. The rule's rows stand in for those of the pixels. */
    double halves[MOST_ROWS][ZERO + MOST_ROWS + LANES];
    for (int row = 0; row < side; row++) {
        double *own = halves[row] + ZERO;
        VECTOR_AT(own + side) = (vector){0};
        own[0] = series[0][row] * (side / 2.0);
        for (int k = 1; k < side; k++) {
            own[k] = series[k][row] * (side / 4.0);
            if (k <= degree)
                own[-k] = own[k];
        }
    }
    for (int l = 0; l <= degree; l++) {
        folded_sums sums[MOST_VECTORS]; /* of T_k T_l */
        for (int v = 0; v <= degree / LANES; v++)
            for (int row = 0; row < upper_rows(side); row++) {
                const double *upper = halves[row] + ZERO + v * LANES,
                             *lower = halves[side - 1 - row] + ZERO + v * LANES;
                vector both[] = {VECTOR_AT(upper + l) + VECTOR_AT(upper - l),
                                 VECTOR_AT(lower + l) + VECTOR_AT(lower - l)};
                fold(&both[0], &both[1], sums[v][row]);
            }
        for (int m = l; m <= degree; m++)
            sum_across(rule, sums, rule->factors[l] + (m - l) * side, (m - l) % 2, m,
                       products + harmonic_index(m, l) * stride);
    }
}
