/*
 * The steps of the pixel solver on one back end. Usage: descent plain|cuda. Exits with 77 when that
 * cannot run here.
 */
#include "tests/unit/check.h"

#include "gpu/gpu.h"
#include "optics/cpu/cpu.h"
#include "optics/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, MAPS = 3, FLATS = 2 };

static struct backend *backend;
static uint64_t seed = 1;

static const struct extent extents[] = {{5, 5}, {33, 31}, {64, 96}, {7, 300}, {257, 130}};

static struct warp any_warp(struct extent extent, bool whole)
{
    struct circle circle = {(extent.width - 1) / 2.0, (extent.height - 1) / 2.0, 20, 1};
    struct pose pose = {.mirrored = random_uniform(&seed) < 0.5, .angle_deg = 180};
    if (!whole) {
        circle.aspect = 0.5 + 2 * random_uniform(&seed);
        pose.angle_deg = 360 * random_uniform(&seed);
        pose.shift[0] = 0.1 * random_normal(&seed);
    }
    struct warp warp = warp_between(&circle, &circle, pose);
    assert_int_equal(warp.whole, whole);
    return warp;
}

static double step(struct backend_descent *descent, enum descent_step which, float amount)
{
    struct error err;
    double squares = NAN;
    assert_true(backend->descent_step(descent, which, amount, &squares, &err));
    return squares;
}

/* A'r by scattering each sample to its four pixels, which is the transpose by definition. */
static void scatter(const struct sight *sight, const float *map, struct extent extent, double *flat)
{
    for (int row = 0; row < extent.height; row++)
        for (int column = 0; column < extent.width; column++, map++) {
            struct point at = affine_apply(&sight->warp.to_source, column, row);
            for (int corner = 0; corner < 4 && !isnan(*map); corner++) {
                int x = (int)floorf(at.x) + corner % 2, y = (int)floorf(at.y) + corner / 2;
                if (extent_holds(extent, x, y))
                    flat[y * extent.width + x] +=
                        *map * (1 - fabs((double)at.x - x)) * (1 - fabs((double)at.y - y));
            }
        }
}

static void check_extent(struct extent extent)
{
    struct error err;
    size_t size = (size_t)extent.width * extent.height;
    struct backend_descent *descent = backend->descent_new(backend, extent, MAPS, FLATS, &err);
    assert_non_null(descent);
    float *image = test_malloc(size * sizeof *image);
    double *wanted = test_calloc(FLATS * size, sizeof *wanted), maps = 0, gradient = 0;
    struct sight sights[2 * MAPS];
    for (int i = 0; i < 2 * MAPS; i++) {
        sights[i] = (struct sight){i % FLATS, any_warp(extent, i % 3 == 0)};
        for (size_t j = 0; i % 2 == 0 && j < size; j++) {
            image[j] = random_uniform(&seed) < 0.1 ? NAN : (float)random_normal(&seed);
            maps += isnan(image[j]) ? 0 : image[j] * image[j];
        }
        assert_true(backend->descent_load(descent, i / 2, image, &err));
        scatter(&sights[i], image, extent, wanted + sights[i].flat * size);
    }
    for (size_t j = 0; j < FLATS * size; j++)
        gradient += wanted[j] * wanted[j];

    assert_true(backend->descent_aim(descent, sights, 0, &err));
    assert_near(step(descent, STEP_RESIDUAL, 0), maps, 1e-5 * maps);
    assert_near(step(descent, STEP_GRADIENT, 0), gradient, 1e-4 * gradient);
    assert_near(step(descent, STEP_DIRECTION, 0), gradient, 1e-4 * gradient);
    /* With q = AA'r, r.q is |A'r|^2 only if the two are each other's transpose. */
    double projected = step(descent, STEP_PROJECT, 0);
    assert_near(step(descent, STEP_RESIDUAL, 1), maps - 2 * gradient + projected, 1e-4 * projected);
    step(descent, STEP_GRADIENT, 1);
    for (int flat = 0; flat < FLATS; flat++) {
        assert_true(backend->descent_read(descent, flat, image, &err));
        for (size_t j = 0; j < size; j++)
            assert_near(image[j], wanted[flat * size + j], 1e-3);
    }
    backend->descent_free(descent);
    test_free(image);
    test_free(wanted);
}

static void the_gather_is_the_transpose_of_the_sampling(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3 * COUNT_OF(extents); i++)
        check_extent(extents[i / 3]);
}

int main(int argc, char **argv)
{
    struct error err;
    backend = argc > 1 && strcmp(argv[1], "cuda") == 0 ? cuda_backend_new(0, &err)
                                                       : cpu_backend_new(SIMD_PLAIN, 2, &err);
    if (!backend) {
        printf("%s\n", err.message);
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gather_is_the_transpose_of_the_sampling)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    backend->destroy(backend);
    return failures != 0;
}
