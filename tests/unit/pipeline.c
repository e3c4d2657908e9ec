/* Conditions, fits and measures a map with optics/ alone. Its answers are closed forms. */
#include "optics/pipeline.h"
#include "optics/combine/sum.h"
#include "optics/cpu/cpu.h"
#include "optics/metrics/metrics.h"
#include "tests/unit/allocator.h"
#include "tests/unit/check.h"

#include <string.h>

enum { SIDE = 201, RADIUS = 100 };
#define SAG_NM 80.0
#define PIXEL_MM 0.25

static struct workspace *ws;
static void *images[MOST_IMAGES];
static float pixels[SIDE * SIDE], error_nm[SIDE * SIDE];
static int loads;
static __typeof__(ws->backend->fit.load) real_load;

static bool counted_load(struct backend_lane *lane, const struct frame *frame, struct error *err)
{
    loads++;
    return real_load(lane, frame, err);
}

/* A paraboloid, seen against a reference with a ripple, and with one tall spike. */
static struct map draw_part(void)
{
    for (int i = 0; i < SIDE * SIDE; i++) {
        int column = i % SIDE - RADIUS, row = i / SIDE - RADIUS;
        double rho = hypot(column, row) / RADIUS;
        error_nm[i] = (float)(9 * sin(column / 3.0));
        pixels[i] = rho <= 1 ? (float)(SAG_NM * rho * rho) + error_nm[i] : NAN;
    }
    pixels[SIDE * 70 + 90] += 5000;
    struct patch patch = {pixels, {0, 0, SIDE, SIDE}};
    return map_with_frame(map_on_grid((struct grid){patch.window, false, PIXEL_MM, 1}),
                          patch_frame(&patch));
}

static struct recipe plain_recipe(void)
{
    return (struct recipe){
        .fit.plan = {{.clear_aperture = 1, .pixel_aspect = 1}, BASIS_FRINGE, .remove = PLANE_TERMS},
        .screens = true};
}

static size_t count_named(const struct report *report, const char *name)
{
    const struct count *count = report->counts;
    while (strcmp(count->name, name) != 0)
        count++;
    return count->values[0];
}

static void steps_recover_the_sag_and_leave_their_input_alone(void **state)
{
    (void)state;
    static float before[SIDE * SIDE];
    static struct report report;
    struct map_source source = {.map = draw_part()};
    memcpy(before, pixels, sizeof pixels);
    struct recipe recipe = plain_recipe();
    recipe.corrections[CORRECTION_REFERENCE].heights =
        (struct subtrahend){{error_nm, source.map.grid.window}, 0, 1, next_serial()};
    recipe.reshaping.rotate_deg = 90;
    recipe.clip_sigma = 20;
    recipe.fill_px = 4;
    recipe.resize = 2;

    struct part part;
    struct analysis analysis;
    struct metric_values values;
    struct error err;
    assert_true(pipeline_condition(ws, &recipe, &source, &part, &report, &err));
    assert_true(analysis_open(&analysis, ws, &part, &report.warnings, &err));
    assert_true(metrics_measure(&analysis, &(struct metric_spec){.named = 1 << METRIC_POWER},
                                &values, &err));

    double radius_mm = RADIUS * PIXEL_MM;
    assert_near(values.power_nm, SAG_NM, 0.01);
    assert_near(values.radius_m, 1e3 * radius_mm * radius_mm / (2 * SAG_NM), 1);
    assert_near(analysis.fit->residual.pv_nm, 0, 0.01);
    assert_near(part.map.grid.pixel_mm, PIXEL_MM / 2, 0);
    assert_int_equal(count_named(&report, "clipped_pixels"), 1);
    assert_int_equal(count_named(&report, "filled_pixels"), 1);
    assert_int_equal(count_named(&report, "thresholded_pixels"), 0);
    assert_memory_equal(before, pixels, sizeof pixels);

    map_free(ws, &part.map);
    for (int i = 0; i < MOST_IMAGES; i++)
        assert_null(images[i]);
    report_clear(&report);
}

static void a_map_is_loaded_once_however_often_it_is_fitted(void **state)
{
    (void)state;
    static struct report report;
    struct map_source source = {.map = draw_part()};
    struct recipe recipe = plain_recipe();
    struct part part;
    struct error err;
    loads = 0;
    assert_true(pipeline_condition(ws, &recipe, &source, &part, &report, &err));
    double with_power_nm = fit_part(ws, &part, NULL, &err)->surface.rms_nm;
    part.spec.plan.remove |= 1 << ABERRATION_POWER;
    assert_true(fit_part(ws, &part, NULL, &err)->surface.rms_nm < with_power_nm - 5);
    assert_int_equal(loads, 1);
    part.map = draw_part();
    assert_non_null(fit_part(ws, &part, NULL, &err));
    assert_int_equal(loads, 2);
    report_clear(&report);
}

/* As on a GPU, a launch that fails does nothing, and only the next wait says so. */
static int launches_to_failure;
static bool launch_failed;

static bool launches(void)
{
    launch_failed |= launches_to_failure == 0;
    return launches_to_failure-- != 0;
}

static void launch_project(const struct workspace *own, const struct patch *from,
                           const struct projection *to_source, const struct patch *to)
{
    if (launches())
        cpu_image_ops.project(own, from, to_source, to);
}

static void launch_add(const struct workspace *own, const struct patch *to, float weight,
                       const struct patch *from)
{
    if (launches())
        cpu_image_ops.add(own, to, weight, from);
}

static bool await_launches(const struct workspace *own, struct error *err)
{
    (void)own;
    bool failed = launch_failed;
    launch_failed = false;
    return !failed || error_no_memory(err);
}

static void a_map_that_is_added_again_after_a_failed_launch_counts_once(void **state)
{
    (void)state;
    static struct report report;
    static float total[SIDE * SIDE];
    struct image_ops ops = cpu_image_ops;
    ops.project = launch_project;
    ops.add = launch_add;
    ops.wait = await_launches;
    ws->image = &ops;
    struct map_source source = {.map = draw_part()};
    struct recipe recipe = plain_recipe();
    struct sum sum = {.placer.window = source.map.grid.window, .heights = total};
    struct part part;
    struct analysis analysis;
    struct error err;
    assert_true(pipeline_condition(ws, &recipe, &source, &part, &report, &err));
    assert_true(analysis_open(&analysis, ws, &part, &report.warnings, &err));
    for (int failing = 0; failing <= 2; failing++) {
        launches_to_failure = failing;
        assert_int_equal(sum_add(&sum, &analysis, 2, &(struct placing){0}, &err), failing == 2);
        for (int i = 0; i < MOST_IMAGES; i++)
            host_free(images, images[i]);
    }
    for (int i = SIDE * RADIUS; i < SIDE * (RADIUS + 1); i++)
        assert_near(sum.offset_nm + total[i], 2 * pixels[i], 1e-3);
    ws->image = &cpu_image_ops;
    report_clear(&report);
}

int main(void)
{
    struct error err;
    struct backend *backend = cpu_backend_new(SIMD_AUTO, 2, &err);
    struct cache *cache = cache_new(16 * MIB);
    real_load = backend->fit.load;
    backend->fit.load = counted_load;
    ws = workspace_new(backend, cache, &err);
    ws->host = (struct allocator){host_alloc, host_free, images};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_recover_the_sag_and_leave_their_input_alone),
        cmocka_unit_test(a_map_is_loaded_once_however_often_it_is_fitted),
        cmocka_unit_test(a_map_that_is_added_again_after_a_failed_launch_counts_once),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    workspace_free(ws);
    cache_free(cache);
    backend->destroy(backend);
    return failures != 0;
}
