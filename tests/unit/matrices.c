/* A plan's matrices with each set of kernels, against sums over the pixels and against LAPACK. */
#include "tests/unit/check.h"

#include "optics/base/random.h"
#include "optics/fit/cholesky.h"
#include "optics/fit/gram.h"
#include "optics/fit/matrix_kernels.h"
#include "optics/fit/solver.h"

#include <lapacke.h>

static uint64_t seed = 1;
static const struct matrix_kernels *sets[3];
static int set_count;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define WITH_EACH_SET(i) for (int i = 0; (i) < set_count && (matrix_kernels = sets[i]); (i)++)

enum shape { SYMMETRIC, SPECKLED, ANNULUS, HALF_DISC, RECTANGLE };
enum route { IN_SINGLE, IN_DOUBLE }; /* to the eigenvalues */

struct example {
    enum shape shape;
    enum basis basis;
    int terms, side;
    enum route route;
};

static bool holds(enum shape shape, double x, double y)
{
    double r = hypot(x, y);
    switch (shape) {
    case SYMMETRIC:
        return r <= 1;
    case SPECKLED:
        return r <= 1 && random_uniform(&seed) > (r > 0.997 ? 0.5 : 0.01);
    case ANNULUS:
        return r <= 1 && r >= 0.3;
    case HALF_DISC:
        return r <= 1 && x + 0.2 * y > 0;
    default:
        return fabs(x) <= 0.75 && fabs(y) <= 0.65;
    }
}

/* A pupil's points, with random heights. */
struct sample {
    struct circle circle, disc;
    struct term_list list;
    int degree, pixels;
    double *x, *y, *heights;
    double moments[2][HARMONICS_MAX_COUNT]; /* of the mask, and of the heights */
};

static void take_row(struct sample *sample, const struct example *example, int row)
{
    const struct circle *circle = &sample->circle, *disc = &sample->disc;
    struct chord chord = chord_at(disc, row);
    chebyshev_rows sums[2] = {0};
    for (int column = 0; column < example->side; column++) {
        double x = (column - circle->cx) / circle->radius,
               y = (circle->cy - row) * circle->aspect / circle->radius;
        if (!holds(example->shape, x, y))
            continue;
        sample->x[sample->pixels] = x;
        sample->y[sample->pixels] = y;
        double height = sample->heights[sample->pixels++] = random_uniform(&seed) - 0.5;
        double t = (column - disc->cx) * chord_t_per_column(disc, chord), before = t, now = 1;
        for (int k = 0; k <= 2 * sample->degree; k++) {
            sums[0][k][0] += now;
            sums[1][k][0] += now * height;
            double next = 2 * t * now - before;
            before = now;
            now = next;
        }
    }
    for (int i = 0; i < 2; i++)
        harmonics_project(2 * sample->degree, &chord, 1, sums[i], sample->moments[i]);
}

/* The caller frees sample->x. */
static void take_sample(struct sample *sample, const struct example *example)
{
    int side = example->side;
    double middle = (side - 1) / 2.0;
    *sample = (struct sample){.circle = {middle, middle, middle, 1}, .degree = 4};
    if (example->shape != SYMMETRIC)
        sample->circle = (struct circle){middle + 0.31, middle - 0.17, middle - 0.4, 1.03};
    struct term_list *list = &sample->list;
    list->domain = (struct domain){bases[example->basis].family, 0.3, 0, 0, 0.75, 0.65};
    list->own = list->count = example->terms;
    for (int i = 0; i < list->count; i++) {
        list->terms[i] = bases[example->basis].term(i);
        sample->degree = max_int(sample->degree, list->terms[i].n);
    }
    sample->disc = harmonics_disc(&sample->circle, sample->degree);
    sample->x = malloc(3 * sizeof(double) * side * side);
    sample->y = sample->x + side * side;
    sample->heights = sample->y + side * side;
    for (int row = 0; row < side; row++)
        take_row(sample, example, row);
}

/* The caller frees it, and expansion->rows. */
static double *gram_of(const struct sample *sample, struct expansion *expansion,
                       struct parallel *helpers)
{
    const struct term_list *list = &sample->list;
    double *gram = malloc(sizeof *gram * list->count * list->count);
    assert_true(expansion_make(expansion, list, &sample->circle, &sample->disc, sample->degree));
    assert_true(gram_matrix(list, expansion, sample->moments[0], sample->pixels, helpers, gram,
                            &(struct error){0}));
    return gram;
}

static void check_against_pixels(const struct example *example)
{
    static struct sample sample;
    static struct term_tables tables;
    static struct expansion expansion;
    take_sample(&sample, example);
    int count = example->terms, pixels = sample.pixels;
    double *values = malloc(sizeof *values * count * pixels),
           *wanted = malloc(sizeof *wanted * count * count), means[TERM_LIST_MAX];
    terms_tabulate(&sample.list, &tables);
    terms_evaluate(&tables, sample.x, sample.y, pixels, values);
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, count, pixels, 1.0 / pixels, values,
                pixels, 0, wanted, count);
    WITH_EACH_SET (set) {
        double *gram = gram_of(&sample, &expansion, NULL);
        expansion_project(&expansion, sample.moments[1], pixels, means);
        for (int i = 0; i < count; i++) {
            /* The other families grow off the part, and the moments' rounding with them. */
            double growth = fmax(expansion.terms[i].reach / 10, 1);
            assert_near(means[i], dot(values + (size_t)i * pixels, sample.heights, pixels) / pixels,
                        2e-15 * growth);
            for (int j = 0; j <= i; j++) {
                assert_near(gram[i * count + j], wanted[i * count + j], 1e-13 * growth * growth);
                assert_true(gram[i * count + j] == gram[j * count + i]);
            }
        }
        free(gram);
        free(expansion.rows);
        expansion = (struct expansion){0};
    }
    free(wanted);
    free(values);
    free(sample.x);
}

static void the_gram_matrix_and_the_right_side_are_the_pixels_own(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {SPECKLED, BASIS_NOLL, 861, .side = 40},
        {HALF_DISC, BASIS_FRINGE_EXTENDED, 481, .side = 40},
        {ANNULUS, BASIS_ANSI, 100, .side = 64},
        {SYMMETRIC, BASIS_FRINGE, 37, .side = 64},
        {RECTANGLE, BASIS_FRINGE, 36, .side = 64},
        {ANNULUS, BASIS_ANNULAR, 100, .side = 64},
        {RECTANGLE, BASIS_LEGENDRE, 66, .side = 64},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        check_against_pixels(&examples[i]);
    for (int terms = 1; terms <= 2 * PANEL_ROWS + 1; terms++)
        check_against_pixels(&(struct example){
            SPECKLED, terms % 2 ? BASIS_FRINGE_EXTENDED : BASIS_ANSI, terms, .side = 16});
}

static void helpers_never_show_in_the_bits(void **state)
{
    (void)state;
    enum { TERMS = 500 };
    static struct sample sample;
    static struct expansion expansions[2];
    take_sample(&sample, &(struct example){SPECKLED, BASIS_NOLL, TERMS, .side = 40});
    struct parallel *helpers = parallel_new(3, &(struct error){0});
    double *alone = gram_of(&sample, &expansions[0], NULL),
           *shared = gram_of(&sample, &expansions[1], helpers);
    assert_memory_equal(alone, shared, sizeof *alone * TERMS * TERMS);
    parallel_free(helpers);
    free(alone);
    free(shared);
    free(expansions[0].rows);
    free(expansions[1].rows);
    free(sample.x);
}

static const int *in_order(void)
{
    static int positions[ZERNIKE_MAX_TERMS];
    for (int i = 0; i < ZERNIKE_MAX_TERMS; i++)
        positions[i] = i;
    return positions;
}

static struct eigen_range lapacks_range(const double *gram, int count)
{
    double *copy = malloc(sizeof *copy * count * count), rising[ZERNIKE_MAX_TERMS];
    memcpy(copy, gram, sizeof *copy * count * count);
    assert_int_equal(LAPACKE_dsyev(LAPACK_COL_MAJOR, 'N', 'L', count, copy, count, rising), 0);
    free(copy);
    return (struct eigen_range){rising[0], rising[count - 1]};
}

static const struct matrix_kernels *watched;
static enum route route_taken;

static bool note_double(const struct householder *job, struct tridiagonal *reduced)
{
    route_taken = IN_DOUBLE;
    return watched->reduce_double(job, reduced);
}

/* The route is checked too, as float64 would hide a float32 that always fails. */
static void check_range(const double *gram, int count, enum route route, double share)
{
    struct eigen_range wanted = lapacks_range(gram, count), found;
    WITH_EACH_SET (set) {
        static struct matrix_kernels watching;
        watching = *(watched = matrix_kernels);
        watching.reduce_double = note_double;
        matrix_kernels = &watching;
        route_taken = IN_SINGLE;
        assert_true(eigen_range_of((struct submatrix){gram, count, in_order(), count}, &found));
        assert_int_equal(route_taken, route);
        assert_near(found.least, wanted.least, share * wanted.greatest);
        assert_near(found.greatest, wanted.greatest, share * wanted.greatest);
    }
}

static void pupils_have_lapacks_condition(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {SPECKLED, BASIS_NOLL, 861, 400, IN_SINGLE},
        {SPECKLED, BASIS_ANSI, 231, 400, IN_SINGLE},
        {SPECKLED, BASIS_FRINGE_EXTENDED, 121, 200, IN_SINGLE},
        {SYMMETRIC, BASIS_NOLL, 231, 200, IN_SINGLE},
        {ANNULUS, BASIS_ANNULAR, 231, 200, IN_SINGLE},
        {ANNULUS, BASIS_NOLL, 231, 200, IN_DOUBLE},
        {HALF_DISC, BASIS_NOLL, 231, 100, IN_DOUBLE},
        {RECTANGLE, BASIS_NOLL, 120, 100, IN_DOUBLE},
        {SYMMETRIC, BASIS_NOLL, 231, 16, IN_DOUBLE}, /* too few pixels */
    };
    for (const struct example *example = examples; example < examples + COUNT_OF(examples);
         example++) {
        static struct sample sample;
        static struct expansion expansion;
        take_sample(&sample, example);
        double *gram = gram_of(&sample, &expansion, NULL);
        check_range(gram, example->terms, example->route,
                    example->route == IN_SINGLE ? 2e-11 : 2e-14);
        free(gram);
        free(expansion.rows);
        free(sample.x);
    }
}

enum { PLANTED = 150 };

/* Turns a diagonal's eigenvectors, apart from the first `kept`, in random directions. */
static void plant(const double *eigenvalues, size_t kept, double gram[PLANTED][PLANTED])
{
    memset(gram, 0, PLANTED * sizeof *gram);
    for (int i = 0; i < PLANTED; i++)
        gram[i][i] = eigenvalues[i];
    for (int i = 0; i < 10 * PLANTED; i++) {
        size_t a = kept + random_next(&seed) % (PLANTED - kept),
               b = kept + random_next(&seed) % (PLANTED - kept);
        double angle = 7 * random_uniform(&seed);
        if (a != b) {
            cblas_drot(PLANTED, gram[a], 1, gram[b], 1, cos(angle), sin(angle));
            cblas_drot(PLANTED, *gram + a, PLANTED, *gram + b, PLANTED, cos(angle), sin(angle));
        }
    }
}

static void spread_evenly(double *eigenvalues)
{
    for (int i = 0; i < PLANTED; i++)
        eigenvalues[i] = 0.8 + 0.4 * random_uniform(&seed);
}

static void a_cluster_does_not_hide_its_outermost(void **state)
{
    (void)state;
    static double gram[PLANTED][PLANTED];
    for (int decade = 2; decade <= 16; decade++) {
        double eigenvalues[PLANTED], gap = pow(10, -decade);
        spread_evenly(eigenvalues);
        for (int i = 0; i < 3; i++) {
            eigenvalues[i] = 0.2 + i * gap;
            eigenvalues[3 + i] = 1.6 - i * gap;
        }
        plant(eigenvalues, 0, gram);
        check_range(*gram, PLANTED, IN_SINGLE, fmin(fmax(2 * gap, 1e-13), fmin(1e-7, 1e-13 / gap)));
    }
}

/* The least eigenvector is square to a vector of ones, and to the last term, where the work starts.
 */
static void symmetry_does_not_hide_an_eigenvector(void **state)
{
    (void)state;
    static double gram[PLANTED][PLANTED];
    double eigenvalues[PLANTED];
    spread_evenly(eigenvalues);
    eigenvalues[3] = 0.7;
    eigenvalues[4] = 1.4;
    plant(eigenvalues, 3, gram);
    gram[1][1] = gram[2][2] = 0.85;
    gram[1][2] = gram[2][1] = 0.151;
    check_range(*gram, PLANTED, IN_SINGLE, 1e-12);
}

/* A few dropouts leave most eigenvalues as they were, all but equal. */
static void a_crowded_end_is_right_to_float32(void **state)
{
    (void)state;
    static double gram[PLANTED][PLANTED];
    for (int decade = 3; decade <= 17; decade += 2) {
        double eigenvalues[PLANTED];
        for (int i = 0; i < PLANTED; i++)
            eigenvalues[i] = 1 - (i < 30 ? 0.9 : pow(10, -decade)) * random_uniform(&seed);
        plant(eigenvalues, 0, gram);
        check_range(*gram, PLANTED, IN_SINGLE, 1e-7);
    }
}

static void a_high_condition_is_found_in_float64(void **state)
{
    (void)state;
    static double gram[PLANTED][PLANTED];
    static const double leasts[] = {1e-2, 1e-8, 0, -1e-3};
    double eigenvalues[PLANTED];
    for (size_t i = 0; i < COUNT_OF(leasts); i++) {
        spread_evenly(eigenvalues);
        eigenvalues[0] = leasts[i];
        plant(eigenvalues, 0, gram);
        check_range(*gram, PLANTED, IN_DOUBLE, 2e-14);
    }

    struct eigen_range range;
    gram[70][3] = gram[3][70] = NAN;
    assert_true(eigen_range_of((struct submatrix){*gram, PLANTED, in_order(), PLANTED}, &range));
    assert_true(isnan(range.least));
}

static void check_factor(int count, int band)
{
    double *gram = calloc((size_t)count * count, sizeof *gram), planted[ZERNIKE_MAX_TERMS];
    for (int i = 0; i < count; i++) {
        planted[i] = random_uniform(&seed) - 0.5;
        gram[i * count + i] = 2 * sqrt(band);
        for (int j = max_int(i - band, 0); j < i; j++)
            gram[i * count + j] = gram[j * count + i] = random_uniform(&seed) - 0.5;
    }
    WITH_EACH_SET (set) {
        double x[ZERNIKE_MAX_TERMS + LANES] = {0}, *factor = cholesky_new((struct submatrix){
                                                       gram, count, in_order(), count});
        assert_non_null(factor);
        for (int i = 0; i < count; i++)
            x[i] = dot(gram + i * count, planted, count);
        cholesky_forward(factor, count, x);
        cholesky_back(factor, count, x);
        for (int i = 0; i < count; i++)
            assert_near(x[i], planted[i], 1e-14);
        free(factor);
    }
    gram[count * count - 1] = 0;
    assert_null(cholesky_new((struct submatrix){gram, count, in_order(), count}));
    free(gram);
}

static void full_and_banded_factors_give_planted_answers_back(void **state)
{
    (void)state;
    check_factor(ZERNIKE_MAX_TERMS, ZERNIKE_MAX_TERMS);
    for (int count = 1; count <= 4 * PANEL_ROWS + 1; count++)
        check_factor(count, 1 + (int)(random_next(&seed) % count));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gram_matrix_and_the_right_side_are_the_pixels_own),
        cmocka_unit_test(helpers_never_show_in_the_bits),
        cmocka_unit_test(pupils_have_lapacks_condition),
        cmocka_unit_test(a_cluster_does_not_hide_its_outermost),
        cmocka_unit_test(symmetry_does_not_hide_an_eigenvector),
        cmocka_unit_test(a_crowded_end_is_right_to_float32),
        cmocka_unit_test(a_high_condition_is_found_in_float64),
        cmocka_unit_test(full_and_banded_factors_give_planted_answers_back),
    };
    solver_init();
    sets[set_count++] = &matrix_kernels_plain;
#ifdef __x86_64__
    if (matrix_kernels != &matrix_kernels_plain)
        sets[set_count++] = &matrix_kernels_avx2;
    if (matrix_kernels == &matrix_kernels_avx512)
        sets[set_count++] = &matrix_kernels_avx512;
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
