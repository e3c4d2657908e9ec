/* The condition of matrices whose eigenvalues were chosen. */
#include "tests/unit/check.h"

#include "optics/common.h"
#include "optics/random.h"
#include "optics/solver.h"

#include <cblas.h>
#include <math.h>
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_and_crowded_eigenvalues_give_their_condition),
        cmocka_unit_test(a_spoilt_matrix_has_no_condition),
    };
    solver_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
