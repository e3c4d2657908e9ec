/*
 * A fit's bits do not depend on the frames before it, though its route does: a steady mask is taken
 * on trust and checked afterwards, and masks that never return are not cached. Usage as backends.c.
 */
#include "tests/unit/sides.h"

#include "optics/fit/fit.h"
#include "optics/fit/mask_volatility.h"
#include "optics/simulate.h"

enum { MOST_SIDE = 600 };

struct source {
    struct cache *cache;
    struct workspace *workspaces[2];
    struct fit_spec spec;
    struct frame frame;
    float pixels[MOST_SIDE * MOST_SIDE];
};

static void new_part(struct source *source, int width, int height)
{
    struct simulation part = {width, height, circle_inscribed(width, height, 1), .noise_nm = 5,
                              .dropouts = 0.01};
    assert_true(simulate_frame(&part, &seed, source->pixels));
    source->frame = (struct frame){source->pixels, width, height, pick(2), NAN, 0, 1, NULL};
}

static void new_heights(struct source *source)
{
    for (size_t i = 0; i < frame_size(&source->frame); i++)
        source->pixels[i] += (float)between(-1, 1);
}

static void flip(struct source *source, size_t index)
{
    source->pixels[index] = isnan(source->pixels[index]) ? 1 : NAN;
}

static void new_dropout(struct source *source)
{
    size_t index = frame_size(&source->frame) / 2;
    while (isnan(source->pixels[index]))
        index++;
    flip(source, index);
}

static void fit(struct workspace *ws, const struct source *source, struct fit_result *result)
{
    struct error err;
    assert_true(fit_load(ws, &source->frame, &err));
    assert_true(fit_loaded(ws, &source->spec, result, &(struct warnings){0}, &err));
}

/* Holds a lane's fit to that of one with no past. Returns whether it was warm. */
static bool measure(struct source *source, int lane)
{
    static struct fit_result got, wanted;
    struct error err;
    struct cache *cache = cache_new(8 * MIB);
    struct workspace *fresh = workspace_new(backends[TESTED], cache, &err);
    assert_non_null(fresh);
    fit(fresh, source, &wanted);
    fit(source->workspaces[lane], source, &got);
    assert_true(bitmask_equal(fit_pixels(source->workspaces[lane], &err), fit_pixels(fresh, &err)));
    workspace_free(fresh);
    cache_free(cache);
    assert_int_equal(got.pixels, wanted.pixels);
    assert_int_equal(got.terms, wanted.terms);
    assert_memory_equal(got.coefficients_nm, wanted.coefficients_nm, got.terms * sizeof(double));
    assert_memory_equal(&got.surface, &wanted.surface, sizeof got.surface);
    assert_memory_equal(&got.residual, &wanted.residual, sizeof got.residual);
    return got.warm;
}

static int open_source(void **state)
{
    struct error err;
    struct source *source = *state = calloc(1, sizeof *source);
    source->cache = cache_new(64 * MIB);
    for (size_t i = 0; i < COUNT_OF(source->workspaces); i++)
        assert_non_null(source->workspaces[i] =
                            workspace_new(backends[TESTED], source->cache, &err));
    source->spec.plan.pupil = (struct pupil_spec){.clear_aperture = 1, .pixel_aspect = 1};
    source->spec.plan.basis = BASIS_FRINGE;
    new_part(source, 90, 70);
    return 0;
}

static int close_source(void **state)
{
    struct source *source = *state;
    for (size_t i = 0; i < COUNT_OF(source->workspaces); i++)
        workspace_free(source->workspaces[i]);
    cache_free(source->cache);
    free(source);
    return 0;
}

static void make_mask_volatile(struct source *source)
{
    for (int i = 0; i <= VOLATILE_STREAK; i++) {
        new_dropout(source);
        assert_false(measure(source, 0));
    }
}

static void changing_masks_stay_out_of_the_cache(void **state)
{
    struct source *source = *state;
    make_mask_volatile(source);
    size_t entries = cache_stats(source->cache).entries;
    make_mask_volatile(source);
    assert_int_equal(cache_stats(source->cache).entries, entries);
}

static void a_mask_that_turns_steady_is_shared(void **state)
{
    struct source *source = *state;
    make_mask_volatile(source);
    assert_true(measure(source, 0));
    assert_true(measure(source, 1));
}

static void a_steady_source_amid_changing_masks_turns_warm(void **state)
{
    struct source *source = *state;
    make_mask_volatile(source);
    size_t own = frame_size(&source->frame) / 3;
    static float steady[MOST_SIDE * MOST_SIDE];
    memcpy(steady, source->pixels, sizeof steady);
    steady[own] = isnan(steady[own]) ? 1 : NAN;
    for (int turn = 0; turn < 3; turn++) {
        source->frame.pixels = steady;
        assert_int_equal(measure(source, 0), turn == 2);
        source->frame.pixels = source->pixels;
        new_dropout(source);
        assert_false(measure(source, 0));
    }
}

static void a_new_size_amid_changing_masks_is_shared(void **state)
{
    struct source *source = *state;
    make_mask_volatile(source);
    new_part(source, 70, 90);
    assert_false(measure(source, 0));
    assert_true(measure(source, 1));
}

/* Further fits of the loaded frame, of which one fails after its passes have been started. */
static void fit_otherwise(struct source *source)
{
    static struct fit_result unused;
    struct error err;
    struct warnings warnings = {0};
    struct fit_spec spec = source->spec;
    fit(source->workspaces[0], source, &unused);
    spec.plan.terms = TERMS_OF_PLANE;
    spec.plan.method = pick(2) ? METHOD_DENSE : METHOD_MOMENTS;
    assert_true(fit_loaded(source->workspaces[0], &spec, &unused, &warnings, &err));
    spec.plan.method = METHOD_MOMENTS;
    spec.plan.pupil.aperture =
        (struct aperture){APERTURE_GIVEN, source->frame.width / 2.0, source->frame.height / 2.0, 3};
    spec.plan.terms = 36;
    assert_false(fit_loaded(source->workspaces[0], &spec, &unused, &warnings, &err));
}

static void load_another_size(struct source *source)
{
    struct error err;
    const struct workspace *ws = source->workspaces[0];
    struct frame zeros = {NULL, 300 + pick(2000), 8 + pick(300), false, NAN, 0, 1, NULL};
    assert_true(ws->backend->fit.load(ws->lane, &zeros, &err));
}

static void change_something(struct source *source)
{
    struct pupil_spec *pupil = &source->spec.plan.pupil;
    size_t first = 0;
    switch (pick(9)) {
    case 0:
        new_part(source, 40 + pick(MOST_SIDE - 40), 40 + pick(100));
        break;
    case 1: /* the pivot, or nearly */
        while (isnan(source->pixels[first]))
            first++;
        flip(source, first);
        break;
    case 2:
        pupil->clear_aperture = pick(2) ? 1 : 0.9;
        pupil->trim = pick(2);
        break;
    case 3:
        source->spec.precision = pick(2) ? PRECISION_AUTO : PRECISION_DOUBLE;
        break;
    case 4:
        make_mask_volatile(source);
        break;
    case 5:
        workspace_release_memory(source->workspaces[0]);
        break;
    case 6:
        fit_otherwise(source);
        break;
    case 7:
        make_mask_volatile(source);
        load_another_size(source);
        break;
    default:
        flip(source, pick(frame_size(&source->frame)));
    }
}

static void any_past_gives_the_same_bits(void **state)
{
    struct source *source = *state;
    for (size_t i = 0; i < 20 * rounds; i++) {
        change_something(source);
        for (int repeats = 1 + pick(4); repeats > 0; repeats--) {
            new_heights(source);
            measure(source, pick(4) == 0);
        }
    }
}

int main(int argc, char **argv)
{
    if (!sides_open(argc, argv))
        return SKIPPED;
#define WITH_SOURCE(test) cmocka_unit_test_setup_teardown(test, open_source, close_source)
    const struct CMUnitTest tests[] = {
        WITH_SOURCE(changing_masks_stay_out_of_the_cache),
        WITH_SOURCE(a_mask_that_turns_steady_is_shared),
        WITH_SOURCE(a_steady_source_amid_changing_masks_turns_warm),
        WITH_SOURCE(a_new_size_amid_changing_masks_is_shared),
        WITH_SOURCE(any_past_gives_the_same_bits),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sides_close();
    return failures != 0;
}
