/*
 * Holds a back end's operations on images to the CPU's on one thread, on awkward shapes and masks.
 * Usage: images auto|cuda [SEED [ROUNDS]]. Exits with 77 when the back end cannot run here.
 */
#include "tests/unit/sides.h"

#include "optics/backend/image_ops.h"
#include "optics/map/islands.h"
#include "optics/map/morphology.h"
#include "tests/unit/allocator.h"

#include "optics/backend/overlaps.h"
#include "optics/backend/phase_ops.h"
#include "optics/backend/pixel_passes.h"
#include "optics/map/encoding.h"
#include <string.h>

/* Heights lie within this, and an image may differ by a millionth of it. */
#define RANGE 100.0
#define CLOSE (1e-6 * RANGE)

static const int shapes[][2] = {{8, 8},    {9, 31},    {65, 33},  {257, 300},
                                {2100, 9}, {10, 2100}, {900, 700}};

enum { MOST_NUMBERS = LOG_HISTOGRAM_BINS + 2 };

/* One side's run of an operation. Both draw the same random numbers. */
struct side_run {
    struct workspace ws;
    void *images[MOST_IMAGES];
    struct error err;
    struct frame held;     /* with every kind of no data */
    struct patch from, to; /* that frame with NaN, and room for the answer */
    struct bitmask *mask;  /* the pixels that have data, until the operation changes it */

    /* What is compared, beside the mask. */
    struct frame answer;
    double tolerance, numbers[MOST_NUMBERS], number_tolerance;
    int count;
};

#define RUN(name, ...) assert_true(run->ws.image->name(&run->ws, __VA_ARGS__, &run->err))

static void answer_with(struct side_run *run, const struct patch *image, double tolerance)
{
    run->answer = patch_frame(image);
    run->tolerance = tolerance;
    RUN(fetch, &run->answer);
}

static void note(struct side_run *run, double number)
{
    run->numbers[run->count++] = number;
}

static struct patch new_image(struct side_run *run, int width, int height)
{
    struct patch image;
    assert_true(image_alloc(&run->ws, width, height, &image, &run->err));
    return image;
}

/* The run's mask, as the back end holds one. Release it. */
static struct mask *held_mask(struct side_run *run)
{
    struct mask *own = mask_adopt(bitmask_copy(run->mask), &run->err),
                *held = mask_moved(&run->ws, &own->bits, (struct shift){0, 0}, mask_size(own),
                                   &run->err);
    mask_release(own);
    return held;
}

/* Takes a mask for the run's own. */
static void answer_with_mask(struct side_run *run, struct mask *mask)
{
    free(run->mask);
    assert_non_null(run->mask = mask_copy(&run->ws, mask, &run->err));
    mask_release(mask);
}

static void threshold_mask_and_copy(struct side_run *run)
{
    RUN(threshold_mask, &run->held, between(-RANGE, 0), between(0, RANGE), run->mask);
    RUN(copy, &run->held, run->mask, &run->to);
    answer_with(run, &run->to, 0);
}

static void mark_cliffs(struct side_run *run)
{
    RUN(mark_cliffs, &run->held, (float)between(0, RANGE), run->mask);
}

/* What is taken off overhangs the frame on two sides, or falls short of them, and has holes. */
static void subtract(struct side_run *run)
{
    struct window at = {pick(9), pick(9), run->held.width, run->held.height};
    struct subtrahend taken = {
        {NULL, {pick(9), pick(9), at.width, at.height}}, 0, between(0.4, 2), next_serial()};
    taken.patch.pixels = host_alloc(run->images, sizeof(float) * window_size(at), &run->err);
    for (size_t i = 0; i < window_size(at); i++)
        taken.patch.pixels[i] = pick(50) ? (float)between(-RANGE, RANGE) : NAN;
    struct mask *lost = mask_new(&run->ws, extent_of(&run->to), &run->err);
    RUN(subtract, &run->held, at, &taken, between(-9, 9), &run->to, lost);
    answer_with_mask(run, lost);
    answer_with(run, &run->to, 0);
}

/* Any bytes are samples. The host reads single ones for itself, and must get the same pixels. */
static void decode(struct side_run *run)
{
    const struct fit_ops *fit = &run->ws.backend->fit;
    struct samples samples = {pick(SAMPLE_TYPE_COUNT), run->held.width, run->held.height, pick(2),
                              pick(2)};
    uint8_t *bytes = (uint8_t *)host_alloc(run->images, samples_size(&samples) + 1, &run->err) + 1;
    for (size_t i = 0; i < samples_size(&samples); i++)
        bytes[i] = (uint8_t)pick(256);
    struct encoding encoding = {
        samples,
        bytes,
        {{samples_at(&samples, bytes, 1, 2), NAN}, FRAME_NO_DATA_FROM, pick(2) * 0.3},
        host_alloc(run->images, sizeof(float) * samples.width * samples.height, &run->err)};
    struct frame encoded = {NULL, samples.width, samples.height, pick(2), NAN, 0, 1, &encoding};
    assert_true(fit->load(run->ws.lane, &encoded, &run->err));
    struct frame held = fit->held(run->ws.lane);
    RUN(fetch, &held);
    for (struct position at = {0, 0}; at.row < held.height; at.row++)
        for (at.column = 0; at.column < held.width; at.column++) {
            float made = frame_pixel(&held, at), read = frame_pixel(&encoded, at);
            assert_true(made == read || (isnan(made) && isnan(read)));
        }
}

static void add(struct side_run *run)
{
    RUN(copy, &run->held, run->mask, &run->to);
    run->ws.image->add(&run->ws, &run->to, -0.3F, &run->from);
    answer_with(run, &run->to, CLOSE);
}

static void fill(struct side_run *run)
{
    struct mask *holes = held_mask(run);
    assert_true(mask_find_holes(&run->ws, &holes, 1 + pick(500), &run->err));
    RUN(fill, &run->from, holes);
    mask_release(holes);
    answer_with(run, &run->from, CLOSE);
}

static void bin(struct side_run *run)
{
    int factor = 2 + pick(4);
    struct patch binned = new_image(run, run->held.width / factor, run->held.height / factor);
    run->ws.image->bin(&run->ws, &run->from, factor, &binned);
    answer_with(run, &binned, 0);
}

static void project(struct side_run *run)
{
    struct projection map = {{{1, 0, 0}, {0, 1, 0}, {1e-5, -1e-5, 1}}};
    for (int i = 0; i < 6; i++)
        map.m[i / 3][i % 3] += between(-0.1, 0.1);
    run->ws.image->project(&run->ws, &run->from, &map, &run->to);
    answer_with(run, &run->to, CLOSE);
}

static void reduce(struct side_run *run)
{
    int width = 1 + pick(300), height = 1 + pick(300);
    struct patch small = {host_alloc(run->images, sizeof(float) * width * height, NULL),
                          {0, 0, width, height}};
    struct frame map = patch_frame(&run->from);
    struct extremes ends;
    RUN(reduce, &map, &small, &ends);
    run->answer = patch_frame(&small);
    note(run, ends.low);
    note(run, ends.high);
}

static void smooth(struct side_run *run, bool gaussian, int most_reach)
{
    struct smoothing smoothing = {0};
    for (int axis = 0; axis < 2; axis++) {
        smoothing.reach[axis] = 1 + pick(most_reach);
        smoothing.sigma[axis] = gaussian ? smoothing.reach[axis] / 4.0 : 0;
    }
    RUN(smooth, &run->from, &smoothing, &run->to);
    answer_with(run, &run->to, CLOSE);
}

static void box(struct side_run *run)
{
    smooth(run, false, pick(2) ? 8 : 400);
}

static void narrow_gaussian(struct side_run *run)
{
    smooth(run, true, 64);
}

static void wide_gaussian(struct side_run *run)
{
    smooth(run, true, 1000);
}

static void median(struct side_run *run)
{
    static const int sides[] = {3, 7, 9, 23, 25, MEDIAN_MAX_SIDE};
    int choices = frame_size(&run->held) > 100000 ? 3 : COUNT_OF(sides),
        width = sides[pick(choices)];
    RUN(median, &run->from, (struct extent){width, pick(2) ? width : 3}, &run->to);
    answer_with(run, &run->to, 0);
}

static void log_histogram_and_shortest_interval(struct side_run *run)
{
    static struct log_histogram found;
    RUN(log_histogram, &run->from, &found);
    for (int i = 0; i < LOG_HISTOGRAM_BINS; i++)
        note(run, found.counts[i]);
    note(run, found.magnitudes);
    size_t spare = (size_t)(between(0, 0.2) * (double)bitmask_count(run->mask)), below = 0,
           above = 0;
    struct span middle = {0, LOG_HISTOGRAM_BINS - 1};
    while (below <= spare)
        below += found.counts[middle.first++];
    while (above <= spare && middle.first <= middle.last)
        above += found.counts[middle.last--];
    RUN(shortest_interval, &run->from, middle, below + above, spare, &run->numbers[run->count++]);
    run->number_tolerance = 1e-12;
}

static void histogram(struct side_run *run)
{
    static unsigned counts[LOG_HISTOGRAM_BINS];
    struct even_bins bins = {pick(2) ? 1 : -1, -0.3 * RANGE, .count = 1 + pick(LOG_HISTOGRAM_BINS)};
    bins.width = 0.7 * RANGE / bins.count;
    RUN(histogram, &run->from, &bins, counts);
    for (int i = 0; i < bins.count; i++)
        note(run, counts[i]);
}

static void differentiate(struct side_run *run)
{
    struct stencil stencil = {pick(DERIVATIVE_LAPLACIAN + 1), .pitch = {1, 1.25}};
    stencil.side = pick(2) ? 0 : 0.25F;
    struct magnitudes found;
    RUN(differentiate, &run->from, stencil, &run->to, &found);
    note(run, found.squares);
    note(run, found.largest);
    note(run, found.count);
    run->number_tolerance = 1e-6;
    answer_with(run, &run->to, CLOSE);
}

static void search_windows(struct side_run *run)
{
    struct extent window;
    window.width = 3 + pick(pick(2) ? 5 : run->held.width - 2);
    window.height = 3 + pick(pick(2) ? 5 : run->held.height - 2);
    for (int row = 0; row < run->held.height; row++)
        bitmask_fill(run->mask, row, (struct span){row % 50 == 49, run->held.width - 1}, true);
    bitmask_keep_centres(run->mask, window.width, window.height);
    struct worst_window worst;
    struct mask *centres = held_mask(run),
                *kept = mask_new(&run->ws, mask_size(centres), &run->err);
    RUN(search_windows, &run->from, window, centres, kept, &run->to, &worst);
    mask_release(centres);
    answer_with_mask(run, kept);
    note(run, worst.rms);
    note(run, worst.rms < 0 ? 0 : worst.at.row);
    note(run, worst.rms < 0 ? 0 : worst.at.column);
    run->number_tolerance = 1e-6;
    answer_with(run, &run->to, CLOSE);
}

static struct taper random_taper(struct side_run *run, enum taper_shape shape)
{
    struct window box = {pick(2), 1, run->held.width - 1, run->held.height - 2};
    double radius = min_int(box.width, box.height) / 2.0;
    struct taper taper = {
        shape, box, {box.width / 2.0, box.height / 2.0, radius, 1.1}, .inner_radius = radius / 4};
    if (shape == TAPER_OUTLINE) {
        taper.depths = new_image(run, box.width, box.height);
        struct mask *solid = held_mask(run);
        RUN(measure_depths, solid, &taper);
        mask_release(solid);
    }
    return taper;
}

static void measure_depths(struct side_run *run)
{
    struct taper taper = random_taper(run, TAPER_OUTLINE);
    note(run, taper.deepest);
    run->number_tolerance = 1e-6;
    answer_with(run, &taper.depths, CLOSE);
}

/* The rings stand for the numbers, and the unfolded spectrum for where each lies. */
static void transform(struct side_run *run)
{
    enum { MOST_RINGS = 40 };
    struct taper taper = random_taper(run, pick(TAPER_NONE + 1));
    if (taper.shape == TAPER_NONE)
        taper.margin = (struct extent){pick(taper.box.width), pick(taper.box.height)};
    struct spectrum spectrum;
    RUN(transform, &run->from, &taper, (double[]){0.5, 0.55}, &spectrum);
    int count = 1 + pick(MOST_RINGS);
    double edges[MOST_RINGS + 1], total = 0;
    struct ring rings[MOST_RINGS];
    for (int i = 0; i <= count; i++)
        edges[i] = 1.5 * i / count;
    RUN(sum_rings, &spectrum, edges, count, rings);
    for (int i = 0; i < count; i++) {
        note(run, rings[i].sum);
        note(run, rings[i].count);
        total += rings[i].sum;
    }
    run->number_tolerance = 1e-4;
    struct patch whole = new_image(run, spectrum.size.width, spectrum.size.height);
    run->ws.image->unfold(&run->ws, &spectrum, &whole);
    answer_with(run, &whole, 2e-6 * total);
}

#define PASS(name, ...)                                                                            \
    run->ws.image->each_pixel(&run->ws, PIXEL_##name, &(struct pixel_job){__VA_ARGS__})

static void field_and_its_transforms(struct side_run *run)
{
    struct window box = {pick(3), pick(3), run->held.width - 3, run->held.height - 3};
    struct extent bin = {1 + pick(3), 1 + pick(3)},
                  size = {box.width + pick(9), box.height + pick(9)};
    struct patch real = new_image(run, size.width, size.height),
                 imaginary = new_image(run, size.width, size.height),
                 middle = new_image(run, size.width - 1, size.height - 2);
    double bins = (double)window_size(box) / (bin.width * bin.height);
    PASS(field, run->from, real, imaginary, .of.phase = {between(-0.02, 0.02), .box = box, bin});
    RUN(fourier, &real, &imaginary);
    PASS(intensity, .out = real, imaginary, .of.linear.scale = 1 / bins);
    RUN(fourier, &real, &imaginary);
    PASS(modulus, .out = real, imaginary,
         .of.linear.scale = 1.0 / (double)window_size(real.window));
    PASS(recentre, real, .out = middle);
    answer_with(run, &middle, 1e-5);
}

static void conic_and_fringes(struct side_run *run)
{
    PASS(less_conic, .out = run->from,
         .of.conic = {{between(0, 9), between(0, 9)}, {0.1, 0.11}, between(-2, 0.5), 3000, 1e4});
    PASS(fringes, .out = run->from, .of.phase = {0.01, between(-0.1, 0.1), .level = between(0, 1)});
    answer_with(run, &run->from, 1e-5);
}

static void gaps_filled(struct side_run *run)
{
    struct patch half = new_image(run, (run->held.width + 1) / 2, (run->held.height + 1) / 2),
                 moved = new_image(run, run->held.width, run->held.height);
    PASS(rescale, run->from, moved, .of.linear = {between(-1, 1), 7, {pick(5) - 2, pick(5) - 2}});
    PASS(halve, moved, .out = half);
    PASS(refine, half, run->from, .second = moved);
    PASS(relax, run->from, run->to, .second = moved);
    answer_with(run, &run->to, CLOSE);
}

static struct projection slight_turn(void)
{
    double angle = between(-0.002, 0.002);
    return (struct projection){{{cos(angle), sin(angle), between(-2, 2)},
                                {-sin(angle), cos(angle), between(-2, 2)},
                                {0, 0, 1}}};
}

static void blur_and_blend(struct side_run *run)
{
    struct window all = run->to.window;
    struct patch sums = new_image(run, all.width, all.height),
                 weights = new_image(run, all.width, all.height);
    assert_true(run->ws.backend->phase->clear(&run->ws, sums.pixels,
                                              sizeof(float) * window_size(all), &run->err));
    assert_true(run->ws.backend->phase->clear(&run->ws, weights.pixels,
                                              sizeof(float) * window_size(all), &run->err));
    PASS(blur, run->from, .out = run->to);
    for (int i = 0; i < 2; i++)
        PASS(blend, i ? run->to : run->from, sums, weights,
             {i, 2 * i, all.width - 2, all.height - 3},
             .of.blend = {slight_turn(),
                          {between(-9, 9), 0.01, -0.01},
                          {3, 4, 2 * (all.width + all.height), 1.1},
                          {-all.width, -all.height, 3 * all.width, 3 * all.height}});
    PASS(divide, .out = sums, weights);
    answer_with(run, &sums, CLOSE);
}

/* Only sums of squares are compared, as the others may cancel to nothing. */
static void sum_overlaps(struct side_run *run)
{
    enum { PAIRS = 3 };
    struct overlap pairs[PAIRS];
    struct overlap_sums sums[PAIRS];
    PASS(rescale, run->from, run->to, .of.linear = {.scale = 0.5, 3 * RANGE});
    for (int i = 0; i < PAIRS; i++)
        pairs[i] = (struct overlap){{run->from, run->to},
                                    {1 + i, 1, run->held.width - 2 - i, run->held.height - 2},
                                    slight_turn(),
                                    {{1, 2}, {3, 4}}};
    for (int with_slopes = 0; with_slopes < 2; with_slopes++) {
        RUN(sum_overlaps, pairs, PAIRS, with_slopes, sums);
        for (int i = 0; i < PAIRS; i++) {
            note(run, sums[i].slope_noise);
            for (int value = 0; value < OVERLAP_VALUES; value++)
                note(run, sums[i].products[value * (value + 3) / 2]);
        }
    }
    run->number_tolerance = 1e-5;
}

static void note_sums(struct side_run *run, int pass, const struct pixel_job *job, int count)
{
    RUN(sum_pixels, pass, job, run->numbers + run->count);
    run->count += count;
    run->number_tolerance = 1e-5;
}

/*
 * Of four maps, which are one map shifted, so that their holes differ. Each lies above the last, so
 * that no sum cancels to nothing. The third lies far above, and every pixel that has it and two
 * more must reject it. Leaves a fifth map in `in`.
 */
static struct pixel_job start_average(struct side_run *run, bool rejects)
{
    static const double levels[] = {0, RANGE, 9 * RANGE, 2 * RANGE, 12 * RANGE};
    int width = run->held.width, height = run->held.height;
    struct pixel_job job = {run->to, new_image(run, width, height), new_image(run, width, height),
                            .of.average = {.counts = new_image(run, width, height).pixels,
                                           .plane = {between(0, 1), 1e-3, -1e-3},
                                           .least_count = 2,
                                           .most_squares = 16 * RANGE * RANGE}};
    if (rejects) {
        job.of.average.lowest = new_image(run, width, height).pixels;
        job.of.average.highest = new_image(run, width, height).pixels;
    }
    for (int i = 0; i < (int)COUNT_OF(levels); i++) {
        if (i > 0)
            run->ws.image->each_pixel(&run->ws, i > 1 ? PIXEL_welford : PIXEL_first_value, &job);
        PASS(rescale, run->from, run->to, .of.linear = {0.1, levels[i], {i % 2, i / 2}});
    }
    return job;
}

static void departures_from_a_mean(struct side_run *run)
{
    struct pixel_job job = start_average(run, false);
    struct window all = job.out.window;
    note_sums(run, SUM_plane, &job, PLANE_SUMS);
    note_sums(run, SUM_distance, &job, 1);
    note_sums(run, SUM_pooled, &job, POOLED_SUMS);
    job.of.average.is_first = true;
    note_sums(run, SUM_plane, &job, PLANE_SUMS);
    /* Far from this circle's centre, each term keeps its sign. */
    int apart = job.of.average.drift.apart = 1 + pick(3);
    job.of.average.drift.circle = (struct circle){-9000, 3000, 4000, 1.1};
    job.of.average.drift.plane = (struct plane){between(0, 9), 0.01, 0.02};
    job.area = (struct window){0, 0, ceil_div(all.width, apart), ceil_div(all.height, apart)};
    note_sums(run, SUM_drift, &job, DRIFT_SUMS);
    answer_with(run, &job.out, 9 * CLOSE);
}

static void finished_average(struct side_run *run)
{
    bool rejects = pick(2);
    struct pixel_job job = start_average(run, rejects);
    note_sums(run, rejects ? SUM_reject_and_finish : SUM_finish, &job, FINISH_SUMS);
    answer_with(run, pick(2) ? &job.out : &job.second, 90 * CLOSE);
}

static void run_side(struct side_run *run, const struct frame *frame,
                     void (*operation)(struct side_run *))
{
    struct backend *backend = run->ws.backend;
    assert_true(backend->fit.load(run->ws.lane, frame, &run->err));
    run->held = backend->fit.held(run->ws.lane);
    run->from = new_image(run, frame->width, frame->height);
    run->to = new_image(run, frame->width, frame->height);
    run->mask = bitmask_new(frame->width, frame->height);
    run->answer = (struct frame){0};
    run->tolerance = run->number_tolerance = run->count = 0;
    RUN(threshold_mask, &run->held, -INFINITY, INFINITY, run->mask);
    RUN(copy, &run->held, run->mask, &run->from);
    operation(run);
}

static void end_side(struct side_run *run)
{
    run->ws.image->free_all(&run->ws);
    for (int i = 0; i < MOST_IMAGES; i++)
        host_free(run->images, run->images[i]);
    free(run->mask);
}

/* Another number of the CPU's threads must change nothing at all. */
static void compare(const struct side_run *got, const struct side_run *want)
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
    static struct side_run runs[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct side_run *run = &runs[side];
        struct backend *backend = backends[side];
        *run = (struct side_run){.ws = {backend,
                                        cache_new(MIB),
                                        backend->lane_new(backend, &run->err),
                                        backend->image,
                                        {host_alloc, host_free, run->images}}};
    }
    for (size_t i = 0; i < rounds * COUNT_OF(shapes); i++) {
        const int *shape = shapes[i % COUNT_OF(shapes)];
        float *pixels = malloc(sizeof *pixels * shape[0] * shape[1]);
        draw(pixels, shape[0], shape[1]);
        struct frame frame = {pixels, shape[0], shape[1], pick(2), -999, 0, 1, NULL};
        uint64_t start = seed;
        for (int side = 0; side < SIDES; side++) {
            seed = start;
            run_side(&runs[side], &frame, *state);
        }
        compare(&runs[TESTED], &runs[PLAIN]);
        for (int side = 0; side < SIDES; side++)
            end_side(&runs[side]);
        free(pixels);
    }
    for (int side = 0; side < SIDES; side++) {
        backends[side]->lane_free(runs[side].ws.lane);
        cache_free(runs[side].ws.cache);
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
        AGREES(decode),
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
        AGREES(field_and_its_transforms),
        AGREES(conic_and_fringes),
        AGREES(gaps_filled),
        AGREES(blur_and_blend),
        AGREES(sum_overlaps),
        AGREES(departures_from_a_mean),
        AGREES(finished_average),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sides_close();
    return failures != 0;
}
