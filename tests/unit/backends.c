/*
 * Holds one path to plain C, operation by operation and then as a whole fit, on awkward shapes and
 * masks. Usage: backends avx2|avx512|cuda [SEED [ROUNDS]]. Exits with 77 when the path cannot run
 * here.
 */
#include "tests/unit/sides.h"

#include "optics/fit/fit.h"
#include "optics/simulate.h"

#include "optics/backend/mask.h"
#include <float.h>
#include <sys/mman.h>
#include <unistd.h>

static const int shapes[][2] = {{8, 8},    {9, 31},    {63, 64},   {65, 33},     {127, 129},
                                {255, 40}, {256, 256}, {257, 300}, {513, 511},   {1030, 9},
                                {8, 1100}, {16384, 8}, {9, 16384}, {1100, 1000}, {2200, 1001}};
static const int degrees[] = {4, 5, 10, 11, 12, 20, 21, 40};

/* Floats that end at an unreadable page, so that one step too far is a crash. */
struct guarded {
    float *values;
    char *pages;
    size_t size;
};

static struct guarded guarded_new(size_t count)
{
    size_t page = sysconf(_SC_PAGESIZE), used = round_up(count * sizeof(float), page);
    char *pages = mmap(NULL, used + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, used, PROT_READ | PROT_WRITE), 0);
    return (struct guarded){(float *)(pages + page + used) - count, pages, used + 2 * page};
}

/* A random frame on both sides' lanes, and random pass args over it. */
struct test_case {
    struct guarded pixels;
    struct frame frame;
    struct backend_lane *lanes[SIDES];
    struct bitmask *mask;
    struct pass_args args;
    int degree;
    double count;
    uint64_t hash; /* of the tested side's last valid mask */
};

static void draw_pixels(struct test_case *test)
{
    static const float no_data[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -1e37F, -999};
    static const double shares[] = {0, 0.001, 0.1, 0.9};
    double missing = shares[pick(COUNT_OF(shares))];
    for (size_t i = 0; i < frame_size(&test->frame); i++)
        test->pixels.values[i] = between(0, 1) < missing ? no_data[pick(COUNT_OF(no_data))]
                                                         : (float)between(4999.5, 5000.5);
}

static void choose_args(struct test_case *test, const struct bitmask *valid)
{
    int width = valid->width, height = valid->height;
    struct circle circle = {between(0.3, 0.7) * width, between(0.3, 0.7) * height,
                            between(0.3, 0.8) * max_int(width, height), pick(2) ? 1 : 1.1667};
    test->degree = degrees[pick(COUNT_OF(degrees))];
    test->mask = bitmask_copy(valid);
    test->args =
        (struct pass_args){test->mask, harmonics_disc(&circle, test->degree), .pivot = 5000};
    for (int row = 0; row < height; row++) {
        struct span inside = circle_span(&circle, row, width);
        for (int column = 0; column < width; column++)
            if (column < inside.first || column > inside.last)
                bitmask_fill(test->mask, row, (struct span){column, column}, false);
    }
    test->count = (double)bitmask_count(test->mask);
}

static const struct bitmask *valid_masks(struct test_case *test, bool expect_change)
{
    struct mask *valid[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct error err;
        bool changed = !expect_change;
        assert_true(backends[side]->fit.load(test->lanes[side], &test->frame, &err));
        valid[side] = backends[side]->fit.valid_mask(test->lanes[side], &changed, &err);
        assert_non_null(valid[side]);
        assert_int_equal(changed, expect_change);
        assert_non_null(mask_fetch(&(struct workspace){backends[side], .lane = test->lanes[side]},
                                   valid[side], &err));
    }
    assert_true(bitmask_equal(&valid[PLAIN]->bits, &valid[TESTED]->bits));
    assert_int_equal(valid[TESTED]->pixels, valid[PLAIN]->pixels);
    assert_memory_equal(valid[TESTED]->extents, valid[PLAIN]->extents,
                        test->frame.height * sizeof(struct span));
    test->hash = valid[TESTED]->hash;
    return &valid[PLAIN]->bits;
}

/* The lanes are kept from one shape to the next, so that stale state would show. */
static void for_each_case(void (*check)(struct test_case *))
{
    struct test_case test = {0};
    struct error err;
    for (int side = 0; side < SIDES; side++)
        assert_non_null(test.lanes[side] = backends[side]->lane_new(backends[side], &err));
    for (size_t i = 0; i < rounds * COUNT_OF(shapes); i++) {
        const int *shape = shapes[i % COUNT_OF(shapes)];
        test.pixels = guarded_new((size_t)shape[0] * shape[1]);
        test.frame =
            (struct frame){test.pixels.values, shape[0], shape[1], pick(2), -999, 0, 1, NULL};
        draw_pixels(&test);
        choose_args(&test, valid_masks(&test, true));
        check(&test);
        free(test.mask);
        munmap(test.pixels.pages, test.pixels.size);
    }
    for (int side = 0; side < SIDES; side++)
        backends[side]->lane_free(test.lanes[side]);
}

static float *any_pixel(struct test_case *test)
{
    size_t size = frame_size(&test->frame);
    return &test->pixels.values[pick(2) ? pick(2) * (size - 1) : (size_t)pick(size)];
}

static void flip(float *pixel)
{
    *pixel = pixel_has_data(*pixel, -999) ? NAN : 1;
}

static void check_valid_mask(struct test_case *test)
{
    uint64_t hash = test->hash;
    valid_masks(test, false);
    float *pixel = any_pixel(test);
    flip(pixel);
    valid_masks(test, true);
    assert_int_not_equal(test->hash, hash);
    valid_masks(test, false);
    flip(pixel);
    valid_masks(test, true);
    assert_int_equal(test->hash, hash);
}

struct row_sums {
    double moments[ZERNIKE_MAX_TERMS];
    struct stats heights;
};

static struct row_sums sum_rows(struct test_case *test)
{
    struct row_sums sums = {0};
    struct error err;
    assert_true(backends[TESTED]->fit.height_moments(test->lanes[TESTED], &test->args, test->degree,
                                                     sums.moments, &sums.heights, &err));
    return sums;
}

static void prefetch(struct test_case *test, enum next_pass next, struct pass_args args, int degree)
{
    struct error err;
    assert_true(backends[TESTED]->fit.load(test->lanes[TESTED], &test->frame, &err));
    assert_true(backends[TESTED]->fit.prefetch(test->lanes[TESTED], next, &args, degree, &err));
}

static bool mask_changes(struct test_case *test)
{
    struct error err;
    bool changed;
    assert_non_null(backends[TESTED]->fit.valid_mask(test->lanes[TESTED], &changed, &err));
    return changed;
}

static void assert_same_sums(struct test_case *test, const struct row_sums *wanted)
{
    struct row_sums got = sum_rows(test);
    assert_memory_equal(&got, wanted, sizeof got);
}

static void check_prefetch(struct test_case *test)
{
    test->args.single = pick(2);
    struct row_sums plain = sum_rows(test);
    prefetch(test, NEXT_SAME_MASK, test->args, test->degree);
    assert_false(mask_changes(test));
    assert_same_sums(test, &plain);

    struct bitmask *nothing = bitmask_new(test->frame.width, test->frame.height);
    struct pass_args right = test->args, wrong[] = {right, right, right, right};
    wrong[0].mask = nothing;
    wrong[1].disc.radius += 1;
    wrong[2].pivot += 1;
    wrong[3].single ^= true;
    for (size_t i = 0; i <= COUNT_OF(wrong); i++) {
        bool in_degree = i == COUNT_OF(wrong);
        prefetch(test, NEXT_HEIGHT_MOMENTS, in_degree ? right : wrong[i], test->degree - in_degree);
        assert_same_sums(test, &plain);
    }
    free(nothing);

    /* On the mask or off it, in the disc or outside, one pixel is enough. */
    for (int i = 0; i < 8; i++) {
        flip(any_pixel(test));
        prefetch(test, NEXT_SAME_MASK, right, test->degree);
        assert_true(mask_changes(test));
    }

    /* What was begun on one frame is not taken for the next. */
    prefetch(test, NEXT_SAME_MASK, right, test->degree);
    assert_false(mask_changes(test));
    for (size_t i = 0; i < frame_size(&test->frame); i++)
        test->pixels.values[i] = right.pivot;
    struct error err;
    assert_true(backends[TESTED]->fit.load(test->lanes[TESTED], &test->frame, &err));
    assert_same_sums(test, &(struct row_sums){0});
}

static void prefetching_changes_nothing(void **state)
{
    (void)state;
    if (!backends[TESTED]->fit.prefetch)
        skip(); /* only a GPU works while the host does */
    for_each_case(check_prefetch);
}

static void check_mask_moments(struct test_case *test)
{
    double in_disc = 0;
    for (int row = 0; row < test->frame.height; row++)
        for (int column = 0; column < test->frame.width; column++) {
            const struct circle *disc = &test->args.disc;
            double down = (row - disc->cy) * disc->aspect;
            in_disc += fabs(down) < disc->radius && hypot(column - disc->cx, down) <= disc->radius;
        }
    for (int missing = 0; missing < 2; missing++) {
        double moments[SIDES][HARMONICS_MAX_COUNT],
            count = missing ? in_disc - test->count : test->count;
        struct error err;
        test->args.missing = missing;
        for (int side = 0; side < SIDES; side++)
            assert_true(backends[side]->fit.mask_moments(test->lanes[side], &test->args,
                                                         2 * test->degree, moments[side], &err));
        assert_near(moments[PLAIN][0], count, 0);
        for (int i = 0; i < harmonics_count(2 * test->degree); i++)
            assert_near(moments[TESTED][i], moments[PLAIN][i], 1e-12 * count);
    }
}

static void check_height_moments(struct test_case *test)
{
    for (int single = 0; single < 2; single++) {
        double moments[SIDES][ZERNIKE_MAX_TERMS];
        struct stats heights[SIDES];
        struct error err;
        test->args.single = single;
        for (int side = 0; side < SIDES; side++)
            assert_true(backends[side]->fit.height_moments(
                test->lanes[side], &test->args, test->degree, moments[side], &heights[side], &err));
        /* Rounding is scattered, so it grows as the root of the count. */
        double rounding = single ? FLT_EPSILON : 64 * DBL_EPSILON;
        double tolerance = rounding * test->degree * test->degree * sqrt(test->count);
        for (int i = 0; i < harmonics_count(test->degree); i++)
            assert_near(moments[TESTED][i], moments[PLAIN][i], tolerance);
        assert_near(heights[TESTED].low, heights[PLAIN].low, 0);
        assert_near(heights[TESTED].high, heights[PLAIN].high, 0);
    }
}

/* Gentle enough for float32: the slope of each degree's share is bounded. */
static void random_polynomial(struct polynomial *polynomial, int degree)
{
    polynomial->degree = degree;
    for (int n = 0; n <= degree; n++)
        for (int k = 0; k <= n; k++)
            polynomial->coefficients[harmonic_index(n, k)] = between(-0.2, 0.2) / pow(n + 1, 2.5);
}

static void check_deviations(struct test_case *test)
{
    struct polynomial polynomials[BACKEND_POLYNOMIALS];
    random_polynomial(&polynomials[0], test->degree);
    random_polynomial(&polynomials[1], pick(ABERRATION_MAX_ORDER + 1));
    for (int single = 0; single < 2; single++) {
        struct stats stats[SIDES][BACKEND_POLYNOMIALS];
        struct error err;
        test->args.single = single;
        for (int side = 0; side < SIDES; side++)
            assert_true(backends[side]->fit.deviations(test->lanes[side], &test->args, polynomials,
                                                       stats[side], &err));
        double tolerance = single ? 5e-7 : 1e-13;
        for (int i = 0; i < BACKEND_POLYNOMIALS; i++) {
            assert_near(stats[TESTED][i].low, stats[PLAIN][i].low, tolerance);
            assert_near(stats[TESTED][i].high, stats[PLAIN][i].high, tolerance);
            assert_near(stats[TESTED][i].squares, stats[PLAIN][i].squares, tolerance * test->count);
        }
    }
}

static void check_render(struct test_case *test)
{
    struct polynomial polynomial;
    random_polynomial(&polynomial, test->degree);
    size_t count = frame_size(&test->frame);
    double weight = pick(2);
    struct guarded maps[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct error err;
        maps[side] = guarded_new(count);
        assert_true(backends[side]->fit.render(test->lanes[side], &test->args, weight, &polynomial,
                                               maps[side].values, &err));
    }
    for (size_t i = 0; i < count; i++) {
        int row = (int)(i / test->frame.width), column = (int)(i % test->frame.width);
        if (bitmask_at(test->mask, row, column))
            assert_near(maps[TESTED].values[i], maps[PLAIN].values[i], FLT_EPSILON);
        else if (!isnan(maps[TESTED].values[i]) || !isnan(maps[PLAIN].values[i]))
            fail_msg("row %d, column %d is off the mask but not NaN", row, column);
    }
    for (int side = 0; side < SIDES; side++)
        munmap(maps[side].pages, maps[side].size);
}

static void operation_agrees(void **check)
{
    for_each_case(*check);
}

/* Surfaces on which float32 rounding lines up instead of averaging out. */
enum surface { SMOOTH, ONE_TERM, STEP, RAMP_ACROSS_ROWS, SPIKE_AT_PIVOT, SURFACE_COUNT };

static void draw(enum surface surface, const struct fit_spec *spec, struct simulation *part,
                 float *pixels)
{
    part->term_count = surface == ONE_TERM ? 1 : min_int(spec->plan.terms, 45);
    for (int i = 0; i < part->term_count; i++) {
        part->terms[i] =
            bases[spec->plan.basis].term(surface == ONE_TERM ? pick(spec->plan.terms) : i);
        part->coeffs_nm[i] = between(-100, 100) / (i + 1);
    }
    assert_true(simulate_frame(part, &seed, pixels));
    float level = (float)between(1, 2);
    size_t count = (size_t)part->width * part->height, seen = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(pixels[i]))
            continue;
        int row = (int)(i / part->width), column = (int)(i % part->width);
        if (surface == STEP)
            pixels[i] = column > part->circle.cx ? level : 0;
        else if (surface == RAMP_ACROSS_ROWS)
            pixels[i] = level * (float)row;
        else if (surface == SPIKE_AT_PIVOT)
            pixels[i] = seen++ ? level : 0;
    }
}

static void assert_pv_rms_near(struct pv_rms got, struct pv_rms want, double tolerance)
{
    assert_near(got.pv_nm, want.pv_nm, tolerance);
    assert_near(got.rms_nm, want.rms_nm, tolerance);
    assert_near(got.peak_nm, want.peak_nm, tolerance);
    assert_near(got.valley_nm, want.valley_nm, tolerance);
}

/* Bumps, of very different heights, that have no data where the frame has none. */
static struct modes *random_modes(const struct frame *frame)
{
    struct modes *modes = modes_new(1 + pick(pick(4) ? 6 : 60), frame->width, frame->height);
    snprintf(modes->id, sizeof modes->id, "%llu", (unsigned long long)random_next(&seed));
    for (int mode = 0; mode < modes->count; mode++) {
        double cx = between(0.2, 0.8) * frame->width, cy = between(0.2, 0.8) * frame->height,
               reach = 0.3 * frame->width / sqrt(modes->count), peak = pow(10, between(-20, 20));
        float *pixel = modes_map(modes, mode);
        for (int row = 0; row < frame->height; row++)
            for (int column = 0; column < frame->width; column++)
                *pixel++ = (float)(peak * exp(-pow(hypot(column - cx, row - cy) / reach, 2))) +
                           0 * frame_row(frame, row)[column];
    }
    struct error err;
    assert_true(modes_finish(modes, &err));
    return modes;
}

static void assert_residuals_near(struct workspace **workspaces, size_t count, double tolerance)
{
    struct frame maps[SIDES];
    struct guarded pixels[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct error err;
        pixels[side] = guarded_new(count);
        assert_true(
            fit_render(workspaces[side], FIT_RESIDUAL, pixels[side].values, &maps[side], &err));
    }
    for (size_t i = 0; i < count; i++)
        if (!isnan(maps[PLAIN].pixels[i]) || !isnan(maps[TESTED].pixels[i]))
            assert_near(maps[TESTED].pixels[i] + maps[TESTED].offset_nm,
                        maps[PLAIN].pixels[i] + maps[PLAIN].offset_nm, tolerance);
    for (int side = 0; side < SIDES; side++)
        munmap(pixels[side].pages, pixels[side].size);
}

/* Plain C fits polynomials by moments whatever the tested side does, and always in double. */
enum contest { MOMENTS, DENSE, MODES };

/* Returns whether the tested side fitted in mixed precision. */
static bool check_fit(struct workspace **workspaces, enum contest contest, enum surface surface)
{
    static const int term_counts[] = {3, 9, 36, 36, 36, 66, 231};
    static struct simulation part;
    static struct fit_result results[SIDES];
    int side_px = (int)exp(between(log(24), log(contest == MOMENTS ? 700 : 300)));
    part = (struct simulation){
        .width = side_px + pick(9), .height = side_px + pick(9), .dropouts = pick(2) * 0.02};
    part.circle = (struct circle){between(0.48, 0.52) * side_px, between(0.48, 0.52) * side_px,
                                  between(0.4, 0.56) * side_px, 1};
    struct fit_spec spec = {
        .plan = {.pupil = {.clear_aperture = 1,
                           .obscuration = pick(3) ? 0 : between(0, 0.3),
                           .pixel_aspect = 1},
                 .basis = BASIS_NOLL,
                 .terms = term_counts[pick(COUNT_OF(term_counts))],
                 .remove = pick(1 << ABERRATION_COUNT)},
    };
    float *pixels = malloc(sizeof *pixels * part.width * part.height);
    draw(surface, &spec, &part, pixels);
    if (contest != MOMENTS && pick(4))
        spec.plan.remove |= 1U << ABERRATION_PISTON;
    struct frame frame = {pixels, part.width, part.height,
                          false,  NAN,        contest == MOMENTS ? 0 : pick(2) * 300,
                          1,      NULL};
    struct modes *modes = contest == MODES ? random_modes(&frame) : NULL;
    if (modes) {
        spec.plan.basis = BASIS_FRINGE;
        spec.plan.terms = TERMS_AUTO;
        spec.plan.modes = (struct modes_spec){modes, .zernike_terms = pick(5)};
        memcpy(spec.plan.modes.id, modes->id, sizeof modes->id);
    }
    bool fitted[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct warnings warnings = {0};
        struct error err;
        bool dense = contest == MODES || (contest == DENSE && side == TESTED);
        spec.plan.method = dense ? METHOD_DENSE : METHOD_MOMENTS;
        spec.precision = side == PLAIN ? PRECISION_DOUBLE : PRECISION_AUTO;
        assert_true(fit_load(workspaces[side], &frame, &err));
        fitted[side] = fit_loaded(workspaces[side], &spec, &results[side], &warnings, &err);
    }
    assert_int_equal(fitted[TESTED], fitted[PLAIN]);
    const struct fit_result *got = &results[TESTED], *want = &results[PLAIN];
    bool promised = fitted[PLAIN] && want->condition <= 100,
         mixed = promised && got->precision == PRECISION_MIXED;
    if (promised) {
        /* A constant frame has no range, so its level stands in, at the scale of float64 rounding.
         */
        double range = want->highest > want->lowest ? want->highest - want->lowest
                                                    : 1e-6 * fabs(want->highest);
        if (want->terms == want->modes) /* with no piston, the modes fit the level too */
            range =
                fmax(want->highest + frame.offset_nm, 0) - fmin(want->lowest + frame.offset_nm, 0);
        for (int i = 0; i < want->terms; i++)
            assert_near(got->coefficients_nm[i], want->coefficients_nm[i],
                        (mixed ? 2e-6 : 1e-9) * range *
                            (modes && i < want->modes ? modes->gains[i] : 1));
        assert_pv_rms_near(got->surface, want->surface, 2e-6 * range);
        assert_pv_rms_near(got->residual, want->residual, 2e-6 * range);
        assert_residuals_near(workspaces, frame_size(&frame), 2e-6 * range);
    }
    free(pixels);
    modes_free(modes);
    return mixed;
}

static void whole_fit_keeps_the_promise(void **state)
{
    enum contest contest = *(enum contest *)*state;
    struct cache *caches[SIDES];
    struct workspace *workspaces[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct error err;
        caches[side] = cache_new((contest == MOMENTS ? 8 : 256) * MIB);
        assert_non_null(workspaces[side] = workspace_new(backends[side], caches[side], &err));
    }
    int mixed = 0;
    size_t fits = (contest == MOMENTS ? 50 : 25) * rounds;
    for (size_t i = 0; i < fits; i++)
        mixed += check_fit(workspaces, contest, i % SURFACE_COUNT);
    assert_in_range(mixed, fits / 5, fits * 24 / 25); /* both precisions were tried */
    for (int side = 0; side < SIDES; side++) {
        workspace_free(workspaces[side]);
        cache_free(caches[side]);
    }
}

int main(int argc, char **argv)
{
    if (!sides_open(argc, argv))
        return SKIPPED;
    const struct CMUnitTest tests[] = {
        {"valid_mask", operation_agrees, NULL, NULL, check_valid_mask},
        cmocka_unit_test(prefetching_changes_nothing),
        {"mask_moments", operation_agrees, NULL, NULL, check_mask_moments},
        {"height_moments", operation_agrees, NULL, NULL, check_height_moments},
        {"deviations", operation_agrees, NULL, NULL, check_deviations},
        {"render", operation_agrees, NULL, NULL, check_render},
        {"fit by moments", whole_fit_keeps_the_promise, NULL, NULL, &(enum contest){MOMENTS}},
        {"dense fit", whole_fit_keeps_the_promise, NULL, NULL, &(enum contest){DENSE}},
        {"fit of modes", whole_fit_keeps_the_promise, NULL, NULL, &(enum contest){MODES}},
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sides_close();
    return failures != 0;
}
