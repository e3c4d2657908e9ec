/*
 * Holds a back end's operations on images to the CPU's on one thread, on awkward shapes and masks.
 * Usage: images auto|cuda [SEED [ROUNDS]]. Exits with 77 when the back end cannot run here.
 */
#include "tests/unit/sides.h"

#include "optics/backend/image_ops.h"
#include "optics/map/islands.h"
#include "optics/map/morphology.h"
#include "tests/unit/allocator.h"

#include <string.h>

/* Heights lie within this, and an image may differ by a millionth of it. */
#define RANGE 100.0
#define CLOSE (1e-6 * RANGE)

static const int shapes[][2] = {{8, 8},    {9, 31},    {65, 33},  {257, 300},
                                {2100, 9}, {10, 2100}, {900, 700}};

enum { MOST_NUMBERS = LOG_HISTOGRAM_BINS + 2 };

/* One side's turn at an operation. Both draw the same random numbers. */
struct turn {
    struct workspace ws;
    void *images[MOST_IMAGES];
    struct error err;
    struct frame held;     /* with every kind of no data */
    struct patch from, to; /* the same with NaN, and room for the answer */
    struct bitmask *mask;  /* the pixels that have data, until the operation changes it */

    /* What is compared, beside the mask. */
    struct frame answer;
    double tolerance, numbers[MOST_NUMBERS], number_tolerance;
    int count;
};

#define RUN(name, ...) assert_true(turn->ws.image->name(&turn->ws, __VA_ARGS__, &turn->err))

static void answer_with(struct turn *turn, const struct patch *image, double tolerance)
{
    turn->answer = patch_frame(image);
    turn->tolerance = tolerance;
    RUN(fetch, &turn->answer);
}

static void note(struct turn *turn, double number)
{
    turn->numbers[turn->count++] = number;
}

static struct patch new_image(struct turn *turn, int width, int height)
{
    struct patch image;
    assert_true(image_alloc(&turn->ws, width, height, &image, &turn->err));
    return image;
}

static void threshold_mask_and_copy(struct turn *turn)
{
    RUN(threshold_mask, &turn->held, between(-RANGE, 0), between(0, RANGE), turn->mask);
    RUN(copy, &turn->held, turn->mask, &turn->to);
    answer_with(turn, &turn->to, 0);
}

static void mark_cliffs(struct turn *turn)
{
    RUN(mark_cliffs, &turn->held, (float)between(0, RANGE), turn->mask);
}

/* What is taken off overhangs the frame on two sides, or falls short of them, and has holes. */
static void subtract(struct turn *turn)
{
    struct window at = {pick(9), pick(9), turn->held.width, turn->held.height};
    struct subtrahend taken = {{NULL, {pick(9), pick(9), at.width, at.height}}, 0, between(0.4, 2)};
    taken.patch.pixels = host_alloc(turn->images, sizeof(float) * window_size(at), &turn->err);
    for (size_t i = 0; i < window_size(at); i++)
        taken.patch.pixels[i] = pick(50) ? (float)between(-RANGE, RANGE) : NAN;
    memset(turn->mask->words, 0, bitmask_bytes(turn->mask));
    RUN(subtract, &turn->held, at, &taken, between(-9, 9), &turn->to, turn->mask);
    answer_with(turn, &turn->to, 0);
}

static void add(struct turn *turn)
{
    RUN(copy, &turn->held, turn->mask, &turn->to);
    turn->ws.image->add(&turn->ws, &turn->to, -0.3F, &turn->from);
    answer_with(turn, &turn->to, CLOSE);
}

static void fill(struct turn *turn)
{
    struct bitmask *holes = islands_small_holes(turn->mask, 1 + pick(500));
    RUN(fill, &turn->from, holes);
    free(holes);
    answer_with(turn, &turn->from, CLOSE);
}

static void bin(struct turn *turn)
{
    int factor = 2 + pick(4);
    struct patch binned = new_image(turn, turn->held.width / factor, turn->held.height / factor);
    turn->ws.image->bin(&turn->ws, &turn->from, factor, &binned);
    answer_with(turn, &binned, 0);
}

static void project(struct turn *turn)
{
    struct projection map = {{{1, 0, 0}, {0, 1, 0}, {1e-5, -1e-5, 1}}};
    for (int i = 0; i < 6; i++)
        map.m[i / 3][i % 3] += between(-0.1, 0.1);
    turn->ws.image->project(&turn->ws, &turn->from, &map, &turn->to);
    answer_with(turn, &turn->to, CLOSE);
}

static void reduce(struct turn *turn)
{
    int width = 1 + pick(300), height = 1 + pick(300);
    struct patch small = {host_alloc(turn->images, sizeof(float) * width * height, NULL),
                          {0, 0, width, height}};
    struct frame map = patch_frame(&turn->from);
    struct extremes ends;
    RUN(reduce, &map, &small, &ends);
    turn->answer = patch_frame(&small);
    note(turn, ends.low);
    note(turn, ends.high);
}

static void smooth(struct turn *turn, bool gaussian, int most_reach)
{
    struct smoothing smoothing = {0};
    for (int axis = 0; axis < 2; axis++) {
        smoothing.reach[axis] = 1 + pick(most_reach);
        smoothing.sigma[axis] = gaussian ? smoothing.reach[axis] / 4.0 : 0;
    }
    RUN(smooth, &turn->from, &smoothing, &turn->to);
    answer_with(turn, &turn->to, CLOSE);
}

static void box(struct turn *turn)
{
    smooth(turn, false, pick(2) ? 8 : 400);
}

static void narrow_gaussian(struct turn *turn)
{
    smooth(turn, true, 64);
}

static void wide_gaussian(struct turn *turn)
{
    smooth(turn, true, 1000);
}

static void median(struct turn *turn)
{
    static const int sides[] = {3, 7, 9, 23, 25, MEDIAN_MAX_SIDE};
    int choices = frame_size(&turn->held) > 100000 ? 3 : COUNT_OF(sides),
        width = sides[pick(choices)];
    RUN(median, &turn->from, (struct extent){width, pick(2) ? width : 3}, &turn->to);
    answer_with(turn, &turn->to, 0);
}

static void log_histogram_and_shortest_interval(struct turn *turn)
{
    static struct log_histogram log_histogram;
    RUN(log_histogram, &turn->from, &log_histogram);
    for (int i = 0; i < LOG_HISTOGRAM_BINS; i++)
        note(turn, log_histogram.counts[i]);
    note(turn, log_histogram.magnitudes);
    size_t spare = (size_t)(between(0, 0.2) * (double)bitmask_count(turn->mask)), below = 0,
           above = 0;
    struct span middle = {0, LOG_HISTOGRAM_BINS - 1};
    while (below <= spare)
        below += log_histogram.counts[middle.first++];
    while (above <= spare && middle.first <= middle.last)
        above += log_histogram.counts[middle.last--];
    RUN(shortest_interval, &turn->from, middle, below + above, spare,
        &turn->numbers[turn->count++]);
    turn->number_tolerance = 1e-12;
}

static void histogram(struct turn *turn)
{
    static unsigned counts[LOG_HISTOGRAM_BINS];
    struct even_bins bins = {pick(2) ? 1 : -1, -0.3 * RANGE, .count = 1 + pick(LOG_HISTOGRAM_BINS)};
    bins.width = 0.7 * RANGE / bins.count;
    RUN(histogram, &turn->from, &bins, counts);
    for (int i = 0; i < bins.count; i++)
        note(turn, counts[i]);
}

static void differentiate(struct turn *turn)
{
    struct stencil stencil = {pick(DERIVATIVE_LAPLACIAN + 1), .pitch = {1, 1.25}};
    stencil.side = pick(2) ? 0 : 0.25F;
    struct magnitudes found;
    RUN(differentiate, &turn->from, stencil, &turn->to, &found);
    note(turn, found.squares);
    note(turn, found.largest);
    note(turn, found.count);
    turn->number_tolerance = 1e-6;
    answer_with(turn, &turn->to, CLOSE);
}

static void search_windows(struct turn *turn)
{
    struct extent window;
    window.width = 3 + pick(pick(2) ? 5 : turn->held.width - 2);
    window.height = 3 + pick(pick(2) ? 5 : turn->held.height - 2);
    for (int row = 0; row < turn->held.height; row++)
        bitmask_fill(turn->mask, row, (struct span){row % 50 == 49, turn->held.width - 1}, true);
    bitmask_keep_centres(turn->mask, window.width, window.height);
    struct worst_window worst;
    struct bitmask *centres = bitmask_copy(turn->mask);
    RUN(search_windows, &turn->from, window, centres, turn->mask, &turn->to, &worst);
    free(centres);
    note(turn, worst.rms);
    note(turn, worst.rms < 0 ? 0 : worst.at.row);
    note(turn, worst.rms < 0 ? 0 : worst.at.column);
    turn->number_tolerance = 1e-6;
    answer_with(turn, &turn->to, CLOSE);
}

static struct taper random_taper(struct turn *turn, enum taper_shape shape)
{
    struct window box = {pick(2), 1, turn->held.width - 1, turn->held.height - 2};
    double radius = min_int(box.width, box.height) / 2.0;
    struct taper taper = {
        shape, box, {box.width / 2.0, box.height / 2.0, radius, 1.1}, .inner_radius = radius / 4};
    if (shape == TAPER_OUTLINE) {
        taper.depths = new_image(turn, box.width, box.height);
        RUN(measure_depths, turn->mask, &taper);
    }
    return taper;
}

static void measure_depths(struct turn *turn)
{
    struct taper taper = random_taper(turn, TAPER_OUTLINE);
    note(turn, taper.deepest);
    turn->number_tolerance = 1e-6;
    answer_with(turn, &taper.depths, CLOSE);
}

/* The rings stand for the numbers, and the unfolded spectrum for where each lies. */
static void transform(struct turn *turn)
{
    enum { MOST_RINGS = 40 };
    struct taper taper = random_taper(turn, pick(TAPER_NONE + 1));
    if (taper.shape == TAPER_NONE)
        taper.margin = (struct extent){pick(taper.box.width), pick(taper.box.height)};
    struct spectrum spectrum;
    RUN(transform, &turn->from, &taper, (double[]){0.5, 0.55}, &spectrum);
    int count = 1 + pick(MOST_RINGS);
    double edges[MOST_RINGS + 1], total = 0;
    struct ring rings[MOST_RINGS];
    for (int i = 0; i <= count; i++)
        edges[i] = 1.5 * i / count;
    RUN(sum_rings, &spectrum, edges, count, rings);
    for (int i = 0; i < count; i++) {
        note(turn, rings[i].sum);
        note(turn, rings[i].count);
        total += rings[i].sum;
    }
    turn->number_tolerance = 1e-4;
    struct patch whole = new_image(turn, spectrum.size.width, spectrum.size.height);
    turn->ws.image->unfold(&turn->ws, &spectrum, &whole);
    answer_with(turn, &whole, 2e-6 * total);
}

static void take_turn(struct turn *turn, const struct frame *frame,
                      void (*operation)(struct turn *))
{
    struct backend *backend = turn->ws.backend;
    assert_true(backend->fit.load(turn->ws.lane, frame, &turn->err));
    turn->held = backend->fit.held(turn->ws.lane);
    turn->from = new_image(turn, frame->width, frame->height);
    turn->to = new_image(turn, frame->width, frame->height);
    turn->mask = bitmask_new(frame->width, frame->height);
    turn->answer = (struct frame){0};
    turn->tolerance = turn->number_tolerance = turn->count = 0;
    RUN(threshold_mask, &turn->held, -INFINITY, INFINITY, turn->mask);
    RUN(copy, &turn->held, turn->mask, &turn->from);
    operation(turn);
}

static void end_turn(struct turn *turn)
{
    turn->ws.image->free_all(&turn->ws);
    for (int i = 0; i < MOST_IMAGES; i++)
        host_free(turn->images, turn->images[i]);
    free(turn->mask);
}

/* Another number of the CPU's threads must change nothing at all. */
static void compare(const struct turn *got, const struct turn *want)
{
    double slack = got->ws.image != want->ws.image;
    assert_true(bitmask_equal(got->mask, want->mask));
    assert_int_equal(got->count, want->count);
    for (int i = 0; i < want->count; i++)
        assert_near(got->numbers[i], want->numbers[i],
                    slack * want->number_tolerance * fabs(want->numbers[i]));
    assert_int_equal(frame_size(&got->answer), frame_size(&want->answer));
    for (size_t i = 0; i < frame_size(&want->answer); i++)
        if (!isnan(got->answer.pixels[i]) || !isnan(want->answer.pixels[i]))
            assert_near(got->answer.pixels[i], want->answer.pixels[i], slack * want->tolerance);
}

/* A slope with noise. Its middle pixel always has data. */
static void draw(float *pixels, int width, int height)
{
    static const float no_data[] = {NAN, INFINITY, -1e37F, -999};
    static const double shares[] = {0, 0.002, 0.1, 0.4};
    double missing = shares[pick(COUNT_OF(shares))];
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++) {
            double rise = (double)column / width - (double)row / height;
            *pixels++ = between(0, 1) < missing && (row != height / 2 || column != width / 2)
                            ? no_data[pick(COUNT_OF(no_data))]
                            : (float)(RANGE * (rise / 4 + between(-0.25, 0.25)));
        }
}

static void operation_agrees(void **state)
{
    static struct turn turns[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct turn *turn = &turns[side];
        struct backend *backend = backends[side];
        *turn = (struct turn){.ws = {backend,
                                     cache_new(MIB),
                                     backend->lane_new(backend, &turn->err),
                                     backend->image,
                                     {host_alloc, host_free, turn->images}}};
    }
    for (size_t i = 0; i < rounds * COUNT_OF(shapes); i++) {
        const int *shape = shapes[i % COUNT_OF(shapes)];
        float *pixels = malloc(sizeof *pixels * shape[0] * shape[1]);
        draw(pixels, shape[0], shape[1]);
        struct frame frame = {pixels, shape[0], shape[1], pick(2), -999, 0, 1};
        uint64_t start = seed;
        for (int side = 0; side < SIDES; side++) {
            seed = start;
            take_turn(&turns[side], &frame, *state);
        }
        compare(&turns[TESTED], &turns[PLAIN]);
        for (int side = 0; side < SIDES; side++)
            end_turn(&turns[side]);
        free(pixels);
    }
    for (int side = 0; side < SIDES; side++) {
        backends[side]->lane_free(turns[side].ws.lane);
        cache_free(turns[side].ws.cache);
    }
}

#define AGREES(operation) {#operation, operation_agrees, NULL, NULL, operation}

int main(int argc, char **argv)
{
    if (!sides_open(argc, argv))
        return SKIPPED;
    const struct CMUnitTest tests[] = {
        AGREES(threshold_mask_and_copy),
        AGREES(mark_cliffs),
        AGREES(subtract),
        AGREES(add),
        AGREES(fill),
        AGREES(bin),
        AGREES(project),
        AGREES(reduce),
        AGREES(box),
        AGREES(narrow_gaussian),
        AGREES(wide_gaussian),
        AGREES(median),
        AGREES(log_histogram_and_shortest_interval),
        AGREES(histogram),
        AGREES(differentiate),
        AGREES(search_windows),
        AGREES(measure_depths),
        AGREES(transform),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sides_close();
    return failures != 0;
}
