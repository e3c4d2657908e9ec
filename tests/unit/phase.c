/*
 * Holds a back end's demodulation and unwrapping to the CPU's on one thread, to the bit, and its
 * forest to one that is grown an edge at a time. Usage: phase auto|cuda [SEED [ROUNDS]].
 */
#include "tests/unit/sides.h"

#include "optics/base/cache.h"
#include "optics/phase/single_frame.h"
#include "optics/phase/unwrap.h"
#include "tests/unit/allocator.h"

static const int shapes[][2] = {{8, 8},    {9, 31},    {65, 33},  {257, 300},
                                {2100, 9}, {10, 2100}, {900, 700}};

static struct side {
    struct workspace ws;
    void *images[MOST_IMAGES];
} sides[SIDES];

static struct error err;

static void end_task(struct side *side)
{
    side->ws.image->free_all(&side->ws);
    for (int i = 0; i < MOST_IMAGES; i++)
        host_free(side->images, side->images[i]);
}

/* Words in the back end's memory, until the next call. They travel as a frame's pixels do. */
static void *sent(struct side *side, const void *words, int width, int height)
{
    const struct fit_ops *fit = &side->ws.backend->fit;
    assert_true(fit->load(side->ws.lane, &(struct frame){words, width, .height = height}, &err));
    return (void *)fit->held(side->ws.lane).pixels;
}

static const void *fetched(struct side *side, const void *words, int width, int height)
{
    struct frame frame = {words, width, .height = height};
    assert_true(side->ws.image->fetch(&side->ws, &frame, &err));
    return frame.pixels;
}

static void turn_functions_are_as_right_as_they_say(void **state)
{
    (void)state;
    for (int i = -5000; i <= 5000; i++) {
        float turns = (float)i / 3200;
        double radians = 2 * M_PI * turns,
               found = turn_of((float)(7 * cos(radians)), (float)(7 * sin(radians)));
        assert_near(turn_sine(turns), sin(radians), 8e-6);
        assert_near(turn_cosine(turns), cos(radians), 8e-6);
        assert_near(remainder(found - turns, 1), 0, 2e-6);
    }
    assert_near(turn_of(0, 0), 0, 0);
}

/* Prim's method, by a search of every edge for each pixel. */
static void grow_forest(const struct unwrapping *job, int count, uint64_t *links)
{
    memset(links, 0, count * sizeof *links); /* no pixel has index 0 */
    for (int root = 0; root < count; root++) {
        if (links[root] || !high_half(job->phases[root]))
            continue;
        for (links[root] = link_to(root, 0);;) {
            int from = 0, to = 0, least = EDGE_COSTS;
            for (int down = 0; down < 2; down++)
                for (int at = 0; at < count - job->stride; at++) {
                    int end = edge_end(job, at, down);
                    if (edge_exists(job, at, down) && !links[at] != !links[end] &&
                        edge_cost(job, at, down) < least)
                        least = edge_cost(job, at, down), from = at, to = end;
                }
            if (!from)
                break;
            int turns = turns_between(job->phases[from], job->phases[to]);
            if (links[from])
                links[to] = link_to(root, link_turns(links[from]) + turns);
            else
                links[from] = link_to(root, link_turns(links[to]) - turns);
        }
    }
}

/* Random phases and few costs, so that every loop and every tie matters. */
static void the_forest_is_the_least(void **state)
{
    (void)state;
    struct side *side = &sides[TESTED];
    for (size_t round = 0; round < 8 * rounds; round++) {
        int width = 8 + pick(70), height = 8 + pick(12), costs = 1 + pick(4),
            rows = height + 2 * PLANE_MARGIN;
        double holes = between(-0.2, 0.45), free_share = between(0, 1.2);
        struct unwrapping host = {{NULL, width, .height = height},
                                  .stride = width + PLANE_MARGIN,
                                  .has_costs = true},
                          job = host;
        int count = (int)plane_words(&host);
        host.phases = calloc(count, sizeof *host.phases);
        uint64_t *wanted = malloc(count * sizeof *wanted);
        for (int i = 0; i < width * height; i++) {
            int at = plane_index(&host, i / width, i % width);
            int across = between(0, 1) < free_share ? 0 : pick(costs);
            host.phases[at] =
                with_costs(halves(0, between(0, 1) >= holes), pick(TURN), across, pick(costs));
        }
        grow_forest(&host, count, wanted);
        job.phases = sent(side, host.phases, job.stride, rows);
        job.links = side->ws.image->alloc(&side->ws, count * sizeof *job.links, &err);
        assert_true(
            side->ws.backend->phase->clear(&side->ws, job.links, count * sizeof *job.links, &err));
        assert_true(side->ws.backend->phase->link(&side->ws, &job, &err));
        const uint64_t *found = fetched(side, job.links, 2 * job.stride, rows);
        for (int at = 0; at < count; at++)
            if (wanted[at])
                assert_int_equal(found[at], wanted[at]);
        end_task(side);
        free(wanted);
        free(host.phases);
    }
}

static float *wrapped_dish(int width, int height, float fringe, float marker)
{
    float *pixels = malloc(sizeof *pixels * width * height);
    double noise = pick(3) ? between(0, 0.3) : 0, holes = between(-0.2, 0.3),
           tilt = between(-0.2, 0.2), bend = 0.1 / max_int(width, height);
    for (int i = 0; i < width * height; i++) {
        int row = i / width, column = i % width;
        double turns = tilt * (row - column) + bend * (row * row + column * column) +
                       noise * random_normal(&seed);
        pixels[i] = between(0, 1) >= holes ? (float)remainder(turns, 1) * fringe
                    : pick(2)              ? NAN
                                           : marker;
    }
    return pixels;
}

struct answer {
    struct phase_survey survey;
    size_t breaks;
    float gathered[2];
    const float *pixels;
};

static struct answer answer_of(struct side *side, struct frame frame, float fringe)
{
    const struct phase_ops *ops = side->ws.backend->phase;
    const struct shifted_run runs[] = {{0, {1, frame.width - 1}, fringe}, {5, {3, 3}, NAN}};
    const struct position places[] = {{0, 2}, {frame.height - 1, frame.width - 1}};
    struct answer answer;
    struct patch image;
    frame.pixels = sent(side, frame.pixels, frame.width, frame.height);
    assert_true(ops->survey(&side->ws, &frame, fringe, &answer.survey, &err));
    assert_true(unwrap_frame(&side->ws, &frame, fringe, &image, &answer.breaks, &err));
    assert_true(ops->shift(&side->ws, &image, runs, COUNT_OF(runs), &err));
    assert_true(ops->gather(&side->ws, &frame, places, COUNT_OF(places), answer.gathered, &err));
    answer.pixels = fetched(side, image.pixels, frame.width, frame.height);
    return answer;
}

static void assert_same_floats(const float *found, const float *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isnan(found[i]) || !isnan(wanted[i]))
            assert_near(found[i], wanted[i], 0);
}

static void unwrapping_agrees_to_the_bit(void **state)
{
    (void)state;
    for (size_t i = 0; i < rounds * COUNT_OF(shapes); i++) {
        int width = shapes[i % COUNT_OF(shapes)][0], height = shapes[i % COUNT_OF(shapes)][1];
        float fringe = (float)between(0.1, 400), marker = -999,
              *pixels = wrapped_dish(width, height, fringe, marker);
        struct frame frame = {pixels, width, height, pick(2), marker, 0, 1, NULL};
        struct answer wanted = answer_of(&sides[PLAIN], frame, fringe),
                      found = answer_of(&sides[TESTED], frame, fringe);
        assert_near(found.survey.low, wanted.survey.low, 0);
        assert_near(found.survey.high, wanted.survey.high, 0);
        assert_int_equal(found.survey.pixels, wanted.survey.pixels);
        assert_int_equal(found.survey.breaks, wanted.survey.breaks);
        assert_int_equal(found.breaks, wanted.breaks);
        assert_same_floats(found.gathered, wanted.gathered, COUNT_OF(found.gathered));
        assert_same_floats(found.pixels, wanted.pixels, frame_size(&frame));
        for (int side = 0; side < SIDES; side++)
            end_task(&sides[side]);
        free(pixels);
    }
}

static void demodulation_agrees_to_the_bit(void **state)
{
    (void)state;
    for (size_t i = 0; i < rounds * COUNT_OF(shapes); i++) {
        int width = shapes[i % COUNT_OF(shapes)][0], height = shapes[i % COUNT_OF(shapes)][1];
        struct demodulation job = {
            {NULL, pick(3), width, height, LEAST_FRAMES + pick(6), pick(2), 240},
            !pick(3),
            pick(3),
            .limits = {60, 3000}};
        void *counts = malloc(stack_bytes(&job.stack));
        for (size_t at = 0; at < stack_bytes(&job.stack) >> job.stack.type; at++)
            if (job.stack.type == COUNT_F32)
                ((float *)counts)[at] = pick(50) ? (float)between(-10, 250) : NAN;
            else if (job.stack.type == COUNT_U16)
                ((uint16_t *)counts)[at] = pick(256);
            else
                ((uint8_t *)counts)[at] = pick(256);
        job.stack.counts = counts;
        for (int k = 0; k < MOST_FRAMES; k++)
            job.exposures[k] =
                (struct exposure){(float)between(-0.5, 0.5), (float)between(-0.1, 0.1),
                                  (float)between(-0.1, 0.1), (float)between(0.9, 1.1)};
        const float *shown[SIDES];
        struct bitmask *masks[SIDES][2];
        for (int side = 0; side < SIDES; side++) {
            struct workspace *ws = &sides[side].ws;
            struct demodulation own = job;
            struct patch image;
            masks[side][0] = bitmask_new(width, height),
            masks[side][1] = bitmask_new(width, height);
            assert_true(image_alloc(ws, width, height, &image, &err));
            assert_true(ws->backend->phase->hold(ws, &own.stack, &err));
            assert_true(ws->backend->phase->demodulate(ws, &own, &image, masks[side][0],
                                                       masks[side][1], &err));
            shown[side] = fetched(&sides[side], image.pixels, width, height);
        }
        assert_same_floats(shown[TESTED], shown[PLAIN], (size_t)width * height);
        assert_true(bitmask_equal(masks[TESTED][0], masks[PLAIN][0]));
        assert_true(bitmask_equal(masks[TESTED][1], masks[PLAIN][1]));
        for (int side = 0; side < SIDES; side++) {
            end_task(&sides[side]);
            free(masks[side][0]);
            free(masks[side][1]);
        }
        free(counts);
    }
}

/* Smoothing rounds differently on each back end, so each is held to the planted phase. */
static void a_single_frame_gives_its_phase(void **state)
{
    (void)state;
    for (size_t round = 0; round < 2 * rounds; round++) {
        struct workspace *ws = &sides[TESTED].ws;
        int width = 100 + pick(round % 2 ? 600 : 60), height = width - pick(20);
        double slope = 20.0 / width, bend = between(-3, 3) / width / width;
        uint16_t *counts = malloc(sizeof *counts * width * height);
        float *planted = malloc(sizeof *planted * width * height);
        for (int i = 0; i < width * height; i++) {
            int row = i / width, column = i % width;
            planted[i] = (float)(slope * column + bend * row * row);
            counts[i] = (uint16_t)(2000 + 1000 * cos(2 * M_PI * planted[i]));
        }
        struct stack frame = {counts, COUNT_U16, width, height, 1, false, UINT16_MAX};
        struct bitmask *part = bitmask_new(width, height);
        struct patch image;
        bitmask_invert(part);
        assert_true(single_frame_solve(ws, &frame, part, SHOW_PHASE, &image,
                                       &(struct fringe_quality){0}, &(struct warnings){0}, &err));
        const float *found = fetched(&sides[TESTED], image.pixels, width, height);
        double squares = 0;
        for (int i = 0; i < width * height; i++)
            squares += pow(remainder(found[i] - planted[i], 1), 2);
        assert_near(sqrt(squares / width / height), 0, 0.004);
        end_task(&sides[TESTED]);
        free(part);
        free(planted);
        free(counts);
    }
}

int main(int argc, char **argv)
{
    if (!sides_open(argc, argv))
        return SKIPPED;
    struct cache *cache = cache_new(MIB);
    for (int i = 0; i < SIDES; i++)
        sides[i].ws = (struct workspace){backends[i],
                                         cache,
                                         backends[i]->lane_new(backends[i], &err),
                                         backends[i]->image,
                                         {host_alloc, host_free, sides[i].images}};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turn_functions_are_as_right_as_they_say),
        cmocka_unit_test(the_forest_is_the_least),
        cmocka_unit_test(unwrapping_agrees_to_the_bit),
        cmocka_unit_test(demodulation_agrees_to_the_bit),
        cmocka_unit_test(a_single_frame_gives_its_phase),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < SIDES; i++)
        backends[i]->lane_free(sides[i].ws.lane);
    cache_free(cache);
    sides_close();
    return failures != 0;
}
