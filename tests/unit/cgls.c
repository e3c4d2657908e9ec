/* The steps of the pixel solver on one back end. Usage: cgls plain|cuda. Exits with 77 when that
 * cannot run here. */
#include "tests/unit/check.h"

#include "gpu/device/gpu.h"
#include "optics/base/random.h"
#include "optics/cpu/cpu.h"

#include <stdio.h>
#include <string.h>

enum { SKIPPED = 77, MAPS = 3, FLATS = 2 };

static struct backend *backend;
static uint64_t seed = 1;

/* Whole tiles, so that every unknown can be read back. */
static const struct extent extents[] = {{32, 32}, {64, 96}, {32, 320}, {288, 256}};

static struct warp any_warp(struct extent extent, bool whole, bool oblong)
{
    struct circle circle = {(extent.width - 1) / 2.0, (extent.height - 1) / 2.0, 20, 1};
    struct pose pose = {.mirrored = random_uniform(&seed) < 0.5,
                        .angle_deg = 90 * floor(4 * random_uniform(&seed))};
    if (!whole) {
        circle.aspect = oblong ? 0.5 + 2 * random_uniform(&seed) : 1;
        pose.angle_deg = random_uniform(&seed) < 0.3 ? 0 : 360 * random_uniform(&seed);
        pose.shift[0] = 0.1 * random_normal(&seed);
    }
    struct warp warp = warp_between(&circle, &circle, pose);
    assert_int_equal(warp.whole, whole);
    return warp;
}

static struct cgls_state step(struct backend_cgls *cgls, enum cgls_step which)
{
    struct error err;
    struct cgls_state state;
    backend->cgls.step(cgls, which);
    assert_true(backend->cgls.wait(cgls, &state, &err));
    return state;
}

static bool is_worked_on(struct extent extent, int column, int row)
{
    struct cgls cgls = cgls_of(extent, MAPS, FLATS);
    return extent_holds(extent, column, row) &&
           cgls_has_tile(&cgls, column / CGLS_TILE * CGLS_TILE, row / CGLS_TILE * CGLS_TILE);
}

/* A'r by scattering each sample to its four pixels, which is the transpose by definition. */
static void scatter(const struct flat_view *flat_view, const float *map, struct extent extent,
                    double *flat)
{
    for (int row = 0; row < extent.height; row++)
        for (int column = 0; column < extent.width; column++, map++) {
            struct point at = affine_apply(&flat_view->warp.to_source, (float)column, (float)row);
            for (int corner = 0; corner < 4 && !isnan(*map); corner++) {
                int x = (int)floorf(at.x) + corner % 2, y = (int)floorf(at.y) + corner / 2;
                if (is_worked_on(extent, x, y))
                    flat[y * extent.width + x] +=
                        *map * (1 - fabs((double)at.x - x)) * (1 - fabs((double)at.y - y));
            }
        }
}

static void check_extent(struct extent extent, bool oblong)
{
    struct error err;
    size_t size = (size_t)extent.width * extent.height;
    struct backend_cgls *cgls = backend->cgls.create(backend, extent, MAPS, FLATS, &err);
    assert_non_null(cgls);
    float *image = test_malloc(size * sizeof *image);
    double *wanted = test_calloc(FLATS * size, sizeof *wanted), maps = 0, gradient = 0;
    struct patch patch = {image, {0, 0, extent.width, extent.height}};
    struct frame frame = patch_frame(&patch);
    struct flat_view flat_views[2 * MAPS];
    for (int i = 0; i < 2 * MAPS; i++) {
        flat_views[i] = (struct flat_view){i % FLATS, any_warp(extent, i % 3 == 0, oblong)};
        for (size_t j = 0; i % 2 == 0 && j < size; j++) {
            image[j] = random_uniform(&seed) < 0.1 ||
                               !is_worked_on(extent, (int)j % extent.width, (int)j / extent.width)
                           ? NAN
                           : (float)random_normal(&seed);
            maps += isnan(image[j]) ? 0 : image[j] * image[j];
        }
        assert_true(backend->cgls.load(cgls, i / 2, &frame, patch.window, &err));
        scatter(&flat_views[i], image, extent, wanted + flat_views[i].flat * size);
    }
    for (size_t j = 0; j < FLATS * size; j++)
        gradient += wanted[j] * wanted[j];

    assert_true(backend->cgls.aim(cgls, flat_views, cgls_start(0), &err));
    assert_near(step(cgls, STEP_MAPS).misfit, maps, 1e-5 * maps);
    assert_near(step(cgls, STEP_FLATS).gradient, gradient, 1e-4 * gradient);
    double length = step(cgls, STEP_MAPS).alpha;
    /* The new gradient is orthogonal to the first only if A' is the transpose of A. */
    struct cgls_state state = step(cgls, STEP_FLATS);
    double across = 0;
    for (int flat = 0; flat < FLATS; flat++) {
        assert_true(backend->cgls.read(cgls, flat, image, &err));
        for (size_t j = 0; j < size; j++)
            assert_near(image[j], length * wanted[flat * size + j], 1e-3 * length);
    }
    step(cgls, STEP_MAPS);
    double next_length = step(cgls, STEP_FLATS).alpha;
    for (int flat = 0; flat < FLATS; flat++) {
        assert_true(backend->cgls.read(cgls, flat, image, &err));
        for (size_t j = 0; j < size; j++)
            across += image[j] * wanted[flat * size + j];
    }
    assert_near(across, (length + next_length * state.beta) * gradient, 1e-4 * length * gradient);
    backend->cgls.destroy(cgls);
    test_free(image);
    test_free(wanted);
}

static void the_gather_is_the_transpose_of_the_sampling(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3 * COUNT_OF(extents); i++)
        check_extent(extents[i / 3], i % 3 == 0);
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
