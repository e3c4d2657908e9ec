/* Conditions and solutions, against planted answers and LAPACK. */
#include "tests/unit/check.h"

#include "optics/base/common.h"
#include "optics/base/random.h"
#include "optics/fit/solver.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 70, ROUNDS = 3000 };

static uint64_t seed = 1;

/* Plane rotations hide a diagonal's entries and keep its eigenvalues. Few leave it in blocks. */
static void disguise(double *gram, int count, int rotations)
{
    for (int i = 0; i < rotations; i++) {
        size_t a = random_next(&seed) % count, b = random_next(&seed) % count;
        double angle = 7 * random_uniform(&seed);
        if (a != b) {
            cblas_drot(count, gram + a * count, 1, gram + b * count, 1, cos(angle), sin(angle));
            cblas_drot(count, gram + a, count, gram + b, count, cos(angle), sin(angle));
        }
    }
}

static struct solver assessed(const double *gram, int count)
{
    struct solver solver = {.count = count};
    for (int i = 0; i < count; i++)
        solver.terms[i] = i;
    assert_true(solver_assess(&solver, gram, count));
    return solver;
}

/* A round part's come in equal pairs, and all lie near 1. */
static void repeated_and_crowded_eigenvalues_give_their_condition(void **state)
{
    (void)state;
    static const double decades[] = {0, 1e-15, 1e-9, 1e-3, 1, 8};
    static double gram[MOST * MOST];
    for (int round = 0; round < ROUNDS; round++) {
        int count = 1 + round % MOST, kinds = 1 + (int)(random_next(&seed) % count);
        double spread = decades[random_next(&seed) % COUNT_OF(decades)], least = 2, greatest = 0;
        memset(gram, 0, sizeof gram);
        for (int i = 0; i < count; i++) {
            double value = 2 * pow(10, -spread * (double)(random_next(&seed) % kinds) / kinds);
            gram[i * count + i] = value;
            least = fmin(least, value);
            greatest = fmax(greatest, value);
        }
        disguise(gram, count, (int)(random_next(&seed) % 3) * count / 2 * (1 + round % 4));
        struct solver solver = assessed(gram, count);
        assert_near(1 / solver.gain, least, 1e-13);
        assert_near(pow(solver.condition, 2) / solver.gain, fmax(greatest, 1), 1e-13);
    }
}

static void a_spoilt_matrix_has_no_condition(void **state)
{
    (void)state;
    static const double spoilers[] = {1, 2, 1e200, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(spoilers); i++) {
        double x = spoilers[i], gram[] = {1, 0, x, 0, 1, 0, x, 0, 1};
        assert_true(assessed(gram, 3).condition > 1e7);
    }
    assert_true(isinf(assessed((double[4]){0}, 2).condition));
}

/* Of random vectors, which lie near their own axes if `spread` is small. The caller frees it. */
static double *random_gram(int size, int length, double spread, double scale)
{
    double *vectors = malloc(sizeof *vectors * size * length),
           *gram = malloc(sizeof *gram * size * size);
    for (int i = 0; i < size; i++)
        for (int j = 0; j < length; j++)
            vectors[i * length + j] = (i == j) + spread * (random_uniform(&seed) - 0.5);
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, size, length, scale, vectors, length, 0,
                gram, size);
    gram_mirror(gram, size);
    free(vectors);
    return gram;
}

/* Some of those are singular, and so indefinite by rounding. */
static void the_ends_of_the_spectrum_are_lapacks(void **state)
{
    (void)state;
    static const double spreads[] = {1e-170, 1e-15, 1e-8, 1e-3, 1, 100},
                        scales[] = {1, 1, 3e-200, 3e200};
    for (int round = 0; round <= 600; round++) {
        int count = round == 0 ? ZERNIKE_MAX_TERMS : round % 100 ? 1 + round % MOST : 231;
        int length = round % 5 == 1 ? 1 + count / 2 : count + 3;
        double spread = round == 0 ? 1e-3 : spreads[random_next(&seed) % COUNT_OF(spreads)];
        double *gram = random_gram(count, length, spread, scales[round % COUNT_OF(scales)]);
        struct solver solver = assessed(gram, count);
        double rising[ZERNIKE_MAX_TERMS];
        assert_int_equal(LAPACKE_dsyev(LAPACK_COL_MAJOR, 'N', 'L', count, gram, count, rising), 0);
        double greatest = rising[count - 1], tolerance = 2e-14 * greatest;
        assert_near(1 / solver.gain, fmax(rising[0], 0), tolerance);
        if (rising[0] > tolerance && greatest > 1)
            assert_near(pow(solver.condition, 2) / solver.gain, greatest, tolerance);
        free(gram);
    }
}

static void planted_coeffs_of_scattered_terms_come_back(void **state)
{
    (void)state;
    for (int count = 0; count <= MOST; count++) {
        int size = 2 * count + 1;
        double *gram = random_gram(size, 2 * size, 1, 1), planted[2 * MOST + 1] = {0},
               right_side[2 * MOST + 1], found[2 * MOST + 1], shares[MOST];
        struct solver solver = {.count = count};
        for (int i = 0; i < count; i++) {
            solver.terms[i] = size - 1 - 2 * i - (int)(random_next(&seed) % 2);
            planted[solver.terms[i]] = random_uniform(&seed) - 0.5;
        }
        for (int i = 0; i < size; i++)
            right_side[i] = cblas_ddot(size, gram + i * size, 1, planted, 1);
        assert_true(solver_factor(&solver, gram, size));
        solver_solve(&solver, right_side, size, found);
        for (int i = 0; i < size; i++)
            assert_near(found[i], planted[i], 1e-13);
        solver_shares(&solver, right_side, shares);
        double explained = cblas_ddot(size, right_side, 1, planted, 1);
        assert_near(cblas_dasum(count, shares, 1), explained, 1e-13 * explained);
        free(solver.factor);
        free(gram);
    }
}

static void an_indefinite_matrix_has_no_factor(void **state)
{
    (void)state;
    struct solver solver = {.count = 2, .terms = {0, 1}};
    assert_false(solver_factor(&solver, (double[]){1, 2, 2, 1}, 2));
    assert_false(solver_factor(&solver, (double[]){1, NAN, NAN, 1}, 2));
    assert_null(solver.factor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_and_crowded_eigenvalues_give_their_condition),
        cmocka_unit_test(a_spoilt_matrix_has_no_condition),
        cmocka_unit_test(the_ends_of_the_spectrum_are_lapacks),
        cmocka_unit_test(planted_coeffs_of_scattered_terms_come_back),
        cmocka_unit_test(an_indefinite_matrix_has_no_factor),
    };
    solver_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
