/* Bit masks, islands and circles, against the plainest loops that give the same answers. */
#include "tests/unit/check.h"

#include "optics/base/random.h"
#include "optics/basis/harmonics.h"
#include "optics/map/islands.h"
#include "optics/map/morphology.h"

#include <stdlib.h>

static uint64_t seed = 1;

static void set(struct bitmask *mask, int row, int column, bool value)
{
    bitmask_fill(mask, row, (struct span){column, column}, value);
}

static struct bitmask *random_mask(int width, int height, double density)
{
    struct bitmask *mask = bitmask_new(width, height);
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++)
            set(mask, row, column, random_uniform(&seed) < density);
    return mask;
}

static void trim_equals_that_many_single_passes(void **state)
{
    (void)state;
    for (int width = 511; width <= 513; width++) {
        struct bitmask *start = random_mask(width, 420, 0.99999), *slow = bitmask_copy(start);
        for (int passes = 1; passes <= 200; passes++) {
            struct bitmask *before = bitmask_copy(slow), *fast = bitmask_copy(start);
            for (int row = 0; row < slow->height; row++)
                for (int column = 0; column < width; column++)
                    if (!bitmask_holds(before, row - 1, column) ||
                        !bitmask_holds(before, row + 1, column) ||
                        !bitmask_holds(before, row, column - 1) ||
                        !bitmask_holds(before, row, column + 1))
                        set(slow, row, column, false);
            assert_true(bitmask_trim(fast, passes));
            assert_true(bitmask_equal(fast, slow));
            assert_true(passes > 100 || bitmask_count(fast) > 0);
            free(before);
            free(fast);
        }
        free(start);
        free(slow);
    }
}

static void a_vote_counts_the_nine_around_each_pixel(void **state)
{
    (void)state;
    for (int round = 0; round < 9; round++) {
        int width = 255 + round % 3, needed = 1 + 4 * (round / 3);
        struct bitmask *before = random_mask(width, 40, needed / 10.0),
                       *wanted = bitmask_copy(before);
        for (int i = 0; i < width * 40; i++) {
            int count = 0;
            for (int near = 0; near < 9; near++)
                count += bitmask_holds(before, i / width + near / 3 - 1, i % width + near % 3 - 1);
            set(wanted, i / width, i % width, count >= needed);
        }
        bitmask_vote(before, needed);
        assert_true(bitmask_equal(before, wanted));
        free(before);
        free(wanted);
    }
}

static void runs_cover_exactly_the_set_pixels(void **state)
{
    (void)state;
    for (int width = 8; width < 600; width += 31) {
        struct bitmask *mask = random_mask(width, 20, width % 2 ? 0.5 : 0.99);
        struct bitmask *rebuilt = bitmask_new(width, 20);
        size_t count = 0;
        for (int row = 0; row < mask->height; row++)
            for (struct span run = bitmask_next_run(mask, row, 0); run.first <= run.last;
                 run = bitmask_next_run(mask, row, run.last + 1)) {
                assert_false(bitmask_holds(mask, row, run.first - 1) ||
                             bitmask_holds(mask, row, run.last + 1));
                bitmask_fill(rebuilt, row, run, true);
                count += run.last - run.first + 1;
            }
        assert_true(bitmask_equal(rebuilt, mask));
        assert_int_equal(bitmask_count(mask), count);
        free(mask);
        free(rebuilt);
    }
}

static void corners_do_not_join_islands(void **state)
{
    (void)state;
    struct bitmask *mask = bitmask_new(8, 8);
    for (int row = 0; row < 8; row++)
        bitmask_fill(mask, row, row < 3 ? (struct span){0, 2} : (struct span){3, 7}, true);
    struct island_count count;
    assert_true(islands_choose(mask, ISLANDS_AUTO, mask, &count));
    assert_int_equal(count.pieces, 2);
    assert_int_equal(bitmask_count(mask), 9 + 25);
    assert_true(islands_choose(mask, ISLANDS_LARGEST, mask, &count));
    assert_int_equal(bitmask_count(mask), 25);
    free(mask);
}

/*
 * A circle is the smallest when it holds every pixel, and those on it lie in no open half of it.
 */
static void assert_smallest(const struct bitmask *mask, struct circle circle)
{
    double angles[400];
    int count = 0;
    for (int row = 0; row < mask->height; row++)
        for (int column = 0; column < mask->width; column++) {
            double x = column - circle.cx, y = (row - circle.cy) * circle.aspect;
            if (bitmask_holds(mask, row, column) && hypot(x, y) > circle.radius - 1e-7) {
                assert_near(hypot(x, y), circle.radius, 1e-7);
                angles[count++] = atan2(y, x);
            }
        }
    assert_true(count > 0);
    for (int i = 0; circle.radius > 0 && i < count; i++) {
        double gap = 2 * M_PI;
        for (int j = 0; j < count; j++)
            if (j != i)
                gap = fmin(gap, fmod(angles[j] - angles[i] + 2 * M_PI, 2 * M_PI));
        assert_true(gap <= M_PI + 1e-7);
    }
}

static void the_enclosing_circle_is_the_smallest(void **state)
{
    (void)state;
    for (int i = 0; i < 3000; i++) {
        int width = 1 + i % 41, height = 1 + i % 67;
        struct bitmask *mask = random_mask(width, height, exp(-6 * random_uniform(&seed)));
        struct circle outline = circle_inscribed(width, height, (double)width / height), circle;
        for (int row = 0; i % 2 && row < height; row++)
            bitmask_keep(mask, row, circle_span(&outline, row, width));
        set(mask, height / 2, width / 2, true);
        struct span extents[67];
        for (int row = 0; row < height; row++)
            extents[row] = bitmask_extent(mask, row);
        assert_true(circle_enclosing_rows(extents, height, i % 3 ? 1 : 0.5 + random_uniform(&seed),
                                          &circle));
        assert_smallest(mask, circle);
        free(mask);
    }
}

enum { TALL = 2300 };

static void assert_encloses(const struct span *extents, struct circle want)
{
    struct circle got;
    assert_true(circle_enclosing_rows(extents, TALL, want.aspect, &got));
    assert_near(got.cx, want.cx, 1e-9);
    assert_near(got.cy, want.cy, 1e-9);
    assert_near(got.radius, want.radius, 1e-9);
}

/* 108 whole points lie on a circle of radius 1105. They stay while the rest of the rim is frayed.
 */
static void a_frayed_rim_keeps_its_planted_circle(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        struct circle planted = {1105 + 70 * i, 1105 + i % 80, 1105, 1 + i % 2};
        struct span extents[TALL];
        for (int row = 0; row < TALL; row++) {
            double dy = (row - planted.cy) * planted.aspect, half = sqrt(1105 * 1105 - dy * dy);
            int reach = isnan(half) ? -1 : (int)half, fray = reach == half ? 1 : 1 + i % 5;
            extents[row] =
                (struct span){(int)planted.cx - reach + (int)(random_next(&seed) % fray),
                              (int)planted.cx + reach - (int)(random_next(&seed) % fray)};
        }
        assert_encloses(extents, planted);
    }
}

static void points_on_a_line_span_a_diameter(void **state)
{
    (void)state;
    for (int length = 0; length < TALL - 5; length += 1 + length / 3)
        for (int slope = 0; slope < 4; slope++) {
            double aspect = 0.5 + random_uniform(&seed);
            struct span extents[TALL];
            for (int row = 0; row < TALL; row++)
                extents[row] = row < 5 || row > 5 + length
                                   ? (struct span){0, -1}
                                   : (struct span){slope * (row - 5), slope * (row - 5)};
            assert_encloses(extents, (struct circle){slope * length / 2.0, 5 + length / 2.0,
                                                     hypot(slope, aspect) * length / 2, aspect});
        }
}

static void the_working_disc_hugs_its_circle(void **state)
{
    (void)state;
    for (int i = 0; i < 20000; i++) {
        int degree = 4 + i % 37;
        struct circle circle = {16384 * random_uniform(&seed), 16384 * random_uniform(&seed),
                                exp(13 * random_uniform(&seed)), 0.5 + random_uniform(&seed)};
        struct circle disc = harmonics_disc(&circle, degree);
        double apart = hypot(disc.cx - circle.cx, (disc.cy - circle.cy) * circle.aspect);
        assert_true(disc.radius > circle.radius + apart + 2e-6);
        assert_true(disc.radius + apart <= 1.01 * circle.radius);
        double offset = floor(circle.cx + circle.radius) - disc.cx;
        assert_near((float)offset, offset, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trim_equals_that_many_single_passes),
        cmocka_unit_test(a_vote_counts_the_nine_around_each_pixel),
        cmocka_unit_test(runs_cover_exactly_the_set_pixels),
        cmocka_unit_test(corners_do_not_join_islands),
        cmocka_unit_test(the_enclosing_circle_is_the_smallest),
        cmocka_unit_test(a_frayed_rim_keeps_its_planted_circle),
        cmocka_unit_test(points_on_a_line_span_a_diameter),
        cmocka_unit_test(the_working_disc_hugs_its_circle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
