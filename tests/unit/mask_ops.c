/*
 * Holds a back end's operations on masks to the plainest loops that give the same answers.
 * Usage: mask_ops auto|cuda [SEED [ROUNDS]]. Exits with 77 when the back end cannot run here.
 */
#include "tests/unit/sides.h"

#include "optics/backend/mask.h"

static const int shapes[][2] = {{8, 8},    {64, 31},   {65, 33},  {256, 130},
                                {2100, 9}, {10, 2100}, {300, 260}};

enum pattern { NOISE, FRAYED_DISC, SPIRAL, COMB, FULL, EMPTY, PATTERN_COUNT };

struct test_case {
    struct workspace ws;
    struct error err;
    struct bitmask *from, *wanted; /* the second starts clear */
    struct mask *mask;             /* starts as the first */
};

#define EACH_PIXEL(mask)                                                                           \
    for (int row = 0; row < (mask)->height; row++)                                                 \
        for (int column = 0; column < (mask)->width; column++)

static void set(struct bitmask *mask, int row, int column, bool value)
{
    bitmask_fill(mask, row, (struct span){column, column}, value);
}

static struct bitmask *drawn(const int shape[2], enum pattern pattern)
{
    struct bitmask *mask = bitmask_new(shape[0], shape[1]);
    double density = pick(2) ? between(0.4, 0.7) : 0.9995;
    EACH_PIXEL(mask)
    {
        double radius = 2 * hypot((double)column / shape[0] - 0.5, (double)row / shape[1] - 0.5),
               chance = between(0, 1);
        int ring =
            min_int(min_int(row, shape[1] - 1 - row), min_int(column, shape[0] - 1 - column));
        set(mask, row, column,
            pattern == NOISE         ? chance < density
            : pattern == FRAYED_DISC ? chance < (radius < 0.15  ? 0.45
                                                 : radius < 0.8 ? 0.98
                                                 : radius < 0.9 ? 0.5
                                                                : 0.02)
            : pattern == SPIRAL      ? (ring % 2 == 0) != (row == ring + 1 && column == ring)
            : pattern == COMB        ? column % 2 == 0 || row == shape[1] - 2
                                     : pattern == FULL);
    }
    return mask;
}

static void assert_as_wanted(struct test_case *test)
{
    struct mask *mask = test->mask;
    assert_true(mask_measure(&test->ws, mask, &test->err));
    assert_true(bitmask_equal(mask_fetch(&test->ws, mask, &test->err), test->wanted));
    assert_int_equal(mask->pixels, bitmask_count(test->wanted));
    for (int row = 0; row < test->wanted->height; row++) {
        struct span extent = bitmask_extent(test->wanted, row);
        assert_memory_equal(&mask->extents[row], &extent, sizeof extent);
    }
}

/* One lane serves every case, so that stale state would show. */
static void for_each_case(void (*check)(struct test_case *))
{
    struct test_case test = {{backends[TESTED], .lane = backends[TESTED]->lane_new(
                                                    backends[TESTED], &(struct error){0})},
                             .from = NULL};
    for (size_t i = 0; i < rounds * COUNT_OF(shapes) * PATTERN_COUNT; i++) {
        const int *shape = shapes[i % COUNT_OF(shapes)];
        test.from = drawn(shape, i % PATTERN_COUNT);
        test.wanted = bitmask_new(shape[0], shape[1]);
        test.mask = pick(2) ? mask_adopt(bitmask_copy(test.from), &test.err)
                            : mask_moved(&test.ws, test.from, (struct shift){0, 0},
                                         (struct extent){shape[0], shape[1]}, &test.err);
        check(&test);
        assert_as_wanted(&test);
        mask_release(test.mask);
        free(test.from);
        free(test.wanted);
    }
    backends[TESTED]->lane_free(test.ws.lane);
}

static void combine(struct test_case *test)
{
    struct shift by = {pick(141) - 70, pick(9) - 4};
    enum combination how = pick(4);
    struct mask *other = mask_moved(&test->ws, test->from, by, mask_size(test->mask), &test->err);
    assert_true(mask_combine(&test->ws, &test->mask, how, other, &test->err));
    mask_release(other);
    EACH_PIXEL(test->from)
    {
        bool a = bitmask_at(test->from, row, column),
             b = bitmask_holds(test->from, row - by.rows, column - by.columns);
        set(test->wanted, row, column, (bool[]){a && b, a || b, a && !b, a != b}[how]);
    }
}

static void keep(struct test_case *test)
{
    int width = test->from->width, height = test->from->height;
    struct region region = {
        pick(2),
        pick(2),
        {{pick(9) - 4, pick(width + 9)}, {pick(9) - 4, pick(height + 9)}},
        {between(0, width), between(0, height), between(1, width), between(0.8, 1.2)},
        pick(2) * between(0, 20)};
    assert_true(mask_keep(&test->ws, &test->mask, &region, &test->err));
    EACH_PIXEL(test->from)
    {
        double radius =
            hypot(column - region.circle.cx, (row - region.circle.cy) * region.circle.aspect);
        bool in_box = column >= region.box.columns.first && column <= region.box.columns.last &&
                      row >= region.box.rows.first && row <= region.box.rows.last;
        set(test->wanted, row, column,
            bitmask_at(test->from, row, column) && (in_box || !region.has_box) &&
                (radius <= region.circle.radius + PUPIL_SLACK_PX || !region.has_circle) &&
                radius >= region.inner_radius - PUPIL_SLACK_PX);
    }
}

/* Gives each pixel the value if one within so many steps has it, beyond the frame too. */
static void spread(struct bitmask *mask, int passes, bool value)
{
    for (int pass = 0; pass < passes; pass++) {
        struct bitmask *before = bitmask_copy(mask);
        EACH_PIXEL(mask)
        if (bitmask_holds(before, row - 1, column) == value ||
            bitmask_holds(before, row + 1, column) == value ||
            bitmask_holds(before, row, column - 1) == value ||
            bitmask_holds(before, row, column + 1) == value)
            set(mask, row, column, value);
        free(before);
    }
}

static void trim_or_dilate(struct test_case *test)
{
    int passes = pick(6) ? pick(4) : 30 + pick(40);
    bool grow = pick(2);
    assert_true((grow ? mask_dilate : mask_trim)(&test->ws, &test->mask, passes, &test->err));
    bitmask_unite(test->wanted, test->from);
    spread(test->wanted, passes, grow);
}

static void close_gaps(struct test_case *test)
{
    int passes = 1 + pick(4);
    struct bitmask *wide =
        bitmask_new(test->from->width + 2 * passes, test->from->height + 2 * passes);
    assert_true(mask_close(&test->ws, &test->mask, passes, &test->err));
    EACH_PIXEL(test->from)
    set(wide, row + passes, column + passes, bitmask_at(test->from, row, column));
    spread(wide, passes, true);
    spread(wide, passes, false);
    EACH_PIXEL(test->from)
    set(test->wanted, row, column, bitmask_at(wide, row + passes, column + passes));
    free(wide);
}

/* Along one axis: whether any pixel of a box's side is set, or all are. */
static void join_sides(const struct bitmask *from, int side, bool down, bool any,
                       struct bitmask *to)
{
    EACH_PIXEL(from)
    {
        int i = -((side - 1) / 2);
        while (i <= side / 2 && bitmask_holds(from, row + (any ? -i : i) * down,
                                              column + (any ? -i : i) * !down) != any)
            i++;
        set(to, row, column, (i <= side / 2) == any);
    }
}

static void boxes(struct test_case *test)
{
    struct extent box = {1 + pick(pick(2) ? 5 : test->from->width),
                         1 + pick(pick(2) ? 5 : test->from->height)};
    bool grow = pick(2);
    struct bitmask *across = bitmask_copy(test->wanted);
    assert_true(
        (grow ? mask_cover_boxes : mask_keep_centres)(&test->ws, &test->mask, box, &test->err));
    join_sides(test->from, box.width, false, grow, across);
    join_sides(across, box.height, true, grow, test->wanted);
    free(across);
}

static void trace(struct test_case *test)
{
    struct ray rays[MOST_RAYS], wanted[MOST_RAYS];
    int count = 1 + pick(MOST_RAYS);
    for (int i = 0; i < count; i++) {
        struct ray *ray = &wanted[i];
        rays[i] = *ray = (struct ray){pick(test->from->height), pick(test->from->width),
                                      pick(3) - 1, pick(3) - 1, pick(600)};
        for (ray->length = 0; ray->length < rays[i].length &&
                              !bitmask_holds(test->from, ray->row + ray->length * ray->down,
                                             ray->column + ray->length * ray->across);)
            ray->length++;
    }
    assert_true(mask_trace(&test->ws, test->mask, rays, count, &test->err));
    assert_memory_equal(rays, wanted, count * sizeof *rays);
    bitmask_unite(test->wanted, test->from);
}

/* A flood from each pixel of one value that has not been reached. An island is known by its first
 * pixel. */
struct flood {
    int *island, *pixels; /* for each pixel, or -1; and for each first pixel */
    bool *at_edge;
    int largest;
};

static struct flood flooded(const struct bitmask *mask, bool value)
{
    int width = mask->width, size = width * mask->height, *queue = malloc(size * sizeof *queue);
    struct flood flood = {memset(malloc(size * sizeof(int)), -1, size * sizeof(int)),
                          calloc(size, sizeof(int)), calloc(size, 1), 0};
    for (int first = 0; first < size; first++) {
        if (flood.island[first] >= 0 || bitmask_at(mask, first / width, first % width) != value)
            continue;
        int *count = &flood.pixels[first];
        flood.island[queue[(*count)++] = first] = first;
        for (int i = 0; i < 4 * *count; i++) {
            int row = queue[i / 4] / width + (i % 4 == 0) - (i % 4 == 1),
                column = queue[i / 4] % width + (i % 4 == 2) - (i % 4 == 3);
            if (row < 0 || row >= mask->height || column < 0 || column >= width)
                flood.at_edge[first] = true;
            else if (bitmask_at(mask, row, column) == value &&
                     flood.island[row * width + column] < 0)
                flood.island[queue[(*count)++] = row * width + column] = first;
        }
        flood.largest = *count > flood.pixels[flood.largest] ? first : flood.largest;
    }
    free(queue);
    return flood;
}

static void flood_clear(struct flood *flood)
{
    free(flood->island);
    free(flood->pixels);
    free(flood->at_edge);
}

static void holes(struct test_case *test)
{
    int most = pick(2) ? pick(5) : pick(100000);
    struct flood gaps = flooded(test->from, false);
    assert_true(mask_find_holes(&test->ws, &test->mask, most, &test->err));
    EACH_PIXEL(test->from)
    {
        int gap = gaps.island[row * test->from->width + column];
        set(test->wanted, row, column, gap >= 0 && !gaps.at_edge[gap] && gaps.pixels[gap] <= most);
    }
    flood_clear(&gaps);
}

static bool is_enclosed(const struct bitmask *mask, const struct bitmask *pieces, int first,
                        int reach)
{
    int row = first / mask->width, column = first % mask->width, last = column, sides = 0;
    while (bitmask_holds(mask, row, last + 1))
        last++;
    for (int i = 1; i <= reach; i++)
        sides |= bitmask_holds(pieces, row, column - i) |
                 bitmask_holds(pieces, row, last + i) << 1 |
                 bitmask_holds(pieces, row - i, column) << 2 |
                 bitmask_holds(pieces, row + i, column) << 3;
    return sides == 15;
}

static void islands(struct test_case *test)
{
    const struct bitmask *from = test->from;
    enum islands_choice choice = pick(2) ? ISLANDS_AUTO : pick(4);
    struct flood flood = flooded(from, true);
    struct island_count got,
        count = {.all = bitmask_count(from), .largest = flood.pixels[flood.largest]};
    struct bitmask *pieces = bitmask_copy(test->wanted);
    EACH_PIXEL(from)
    {
        int at = row * from->width + column, island = flood.island[at];
        set(pieces, row, column,
            island >= 0 && 100 * (size_t)flood.pixels[island] >= count.largest);
        count.pieces += island == at && bitmask_at(pieces, row, column);
    }
    count.in_specks = count.all - bitmask_count(pieces);
    EACH_PIXEL(from)
    {
        int island = flood.island[row * from->width + column];
        set(test->wanted, row, column,
            island >= 0 &&
                (choice == ISLANDS_LARGEST
                     ? island == flood.largest
                     : choice == ISLANDS_ALL || bitmask_at(pieces, row, column) ||
                           (choice == ISLANDS_AUTO &&
                            is_enclosed(from, pieces, island, islands_reach(count.largest)))));
    }
    if (choice == ISLANDS_AUTO && 10 * (count.all - bitmask_count(test->wanted)) > count.all)
        bitmask_unite(test->wanted, from);
    assert_true(mask_choose_islands(&test->ws, &test->mask, choice, &got, &test->err));
    assert_int_equal(got.pieces, count.pieces);
    assert_int_equal(got.all, count.all);
    assert_int_equal(got.largest, count.largest);
    assert_int_equal(got.in_specks, count.in_specks);
    assert_int_equal(got.dropped, count.all - bitmask_count(test->wanted));
    free(pieces);
    flood_clear(&flood);
}

static void share(struct test_case *test)
{
    struct mask *same =
        mask_moved(&test->ws, test->from, (struct shift){0, 0}, mask_size(test->mask), &test->err);
    bitmask_unite(test->wanted, test->from);
    struct bitmask *changed = bitmask_copy(test->from);
    int row = pick(changed->height), column = pick(changed->width);
    set(changed, row, column, !bitmask_at(changed, row, column));
    struct mask *other = mask_adopt(changed, &test->err);
    bool is_same = false, is_other = true;
    assert_true(mask_share(&test->ws, &test->mask, &test->err) &&
                mask_measure(&test->ws, same, &test->err) &&
                mask_measure(&test->ws, other, &test->err));
    assert_null(test->mask->bits.on_device);
    assert_true(mask_compare(&test->ws, test->mask, same, &is_same, &test->err) &&
                mask_compare(&test->ws, same, other, &is_other, &test->err));
    assert_true(is_same && !is_other && same->hash == test->mask->hash &&
                same->hash != other->hash);
    mask_release(same);
    mask_release(other);
}

static void run_cases(void **check)
{
    for_each_case(*(void (**)(struct test_case *))*check);
}

#define CASES(check)                                                                               \
    {                                                                                              \
        #check, run_cases, .initial_state = &(void (*)(struct test_case *))                        \
        {                                                                                          \
            check                                                                                  \
        }                                                                                          \
    }

int main(int argc, char **argv)
{
    if (!sides_open(argc, argv))
        return SKIPPED;
    const struct CMUnitTest tests[] = {CASES(combine),    CASES(keep),    CASES(trim_or_dilate),
                                       CASES(close_gaps), CASES(boxes),   CASES(trace),
                                       CASES(holes),      CASES(islands), CASES(share)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sides_close();
    return failed;
}
