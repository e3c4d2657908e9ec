/*
 * Times the engine with no network: a fit with PV and RMS, every answer held to the promise. Prints
 * a line of JSON for each case.
 *
 *   engine cpu|cuda SIDE STATE:METHOD:TERMS[:LANES]...
 *
 * METHOD is moments, or the dense solver's mixed or direct. STATE is one of:
 *   warm       the frame is on the back end already, and its mask is steady
 *   changing   the same, but with 0.1% new dropouts and a flickering rim in every frame
 *   cold       nothing is warm, and the frame starts in pinned memory
 *   pipelined  warm, from pinned memory, on several lanes; gives the mean alone
 */
#include "gpu/device/gpu.h"
#include "optics/base/parallel.h"
#include "optics/base/random.h"
#include "optics/cpu/cpu.h"
#include "optics/fit/fit.h"
#include "optics/fit/mask_volatility.h"
#include "optics/screen/screen.h"
#include "optics/simulate.h"
#include "tests/bench/watch.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The inputs that take turns fill so much, which is more than a cache holds. As in inputs.py. */
enum { INPUTS_MIB = 64, LEAST_INPUTS = 4, MOST_INPUTS = 64 };
enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 400, PAGE = 4096 };
enum { USUAL_CACHE_MIB = 128, DENSE_CACHE_MIB = 1 << 20 };
enum { EXIT_NO_ROOM = 3 }; /* a fit ran out of memory */
#define PATIENCE_MS 250.0
#define NOISE_NM 0.5
#define FRINGE_NM 316.4

/* Frame i is the planted figure times gain_of(i). */
struct bench {
    struct backend *backend;
    struct simulation part;
    int made;   /* steady frames */
    int inputs; /* how many of them this case takes, each on its own lane */
    struct frame steady[MOST_INPUTS];
    struct frame flickering[MOST_INPUTS + 1]; /* so that each lane's mask changes */
    struct bitmask *nothing;
    struct cache *cache;
    struct workspace *workspaces[MOST_INPUTS];
    struct fit_spec spec;

    struct workspace *referee;                 /* on the CPU, by moments in float64 */
    struct fit_result references[MOST_INPUTS]; /* of the steady frames; made as needed */
};

static _Noreturn void quit(int status, const char *message)
{
    fprintf(stderr, "engine: %s\n", message);
    exit(status);
}

static void require(bool ok, const char *message)
{
    if (!ok)
        quit(EXIT_FAILURE, message);
}

/* As in inputs.py. */
static float gain_of(int input)
{
    return 1 + (float)input / 8;
}

static struct frame scaled_copy(struct bench *bench, const float *figure, int index, bool flickers)
{
    int side = bench->part.width;
    size_t bytes = round_up(sizeof(float) * side * side, PAGE);
    float *pixels = aligned_alloc(PAGE, bytes);
    require(pixels, "out of memory");
    uint64_t seed = index;
    struct circle inner = bench->part.circle;
    inner.radius -= 1.5;
    for (int row = 0; row < side; row++) {
        struct span body = circle_span(&inner, row, side);
        for (int column = 0; column < side; column++) {
            double chance = column < body.first || column > body.last ? 0.5 : 0.001;
            size_t i = (size_t)row * side + column;
            pixels[i] =
                flickers && random_uniform(&seed) < chance ? NAN : figure[i] * gain_of(index);
        }
    }
    if (bench->backend->pin)
        require(bench->backend->pin(bench->backend, pixels, bytes), "cannot pin memory");
    return (struct frame){pixels, side, side, false, NAN, 0, 1, NULL};
}

static void make_inputs(struct bench *bench, int side)
{
    struct simulation *part = &bench->part;
    *part = (struct simulation){side, side, circle_inscribed(side, side, 1), TERMS_DEFAULT,
                                .noise_nm = NOISE_NM};
    for (int i = 0; i < TERMS_DEFAULT; i++) {
        part->terms[i] = bases[BASIS_FRINGE].term(i);
        part->coeffs_nm[i] =
            100 * cos(i) / (i + 1) / zernike_scale(part->terms[i], NORMALIZATION_PEAK);
    }
    float *figure = malloc(sizeof *figure * side * side);
    bench->nothing = bitmask_new(side, side);
    require(figure && bench->nothing && simulate_frame(part, &(uint64_t){1}, figure),
            "out of memory");
    int wanted = (int)(INPUTS_MIB * MIB / sizeof *figure / side / side);
    bench->made = min_int(max_int(wanted, LEAST_INPUTS), MOST_INPUTS);
    for (int i = 0; i < bench->made; i++)
        bench->steady[i] = scaled_copy(bench, figure, i, false);
    free(figure);
}

/* The map that each workspace has loaded. Each is listed before any thread starts. */
static struct {
    const struct workspace *ws;
    struct map map;
} loaded[MOST_INPUTS + 1];

static struct map *map_of(const struct workspace *ws)
{
    size_t i = 0;
    while (loaded[i].ws && loaded[i].ws != ws)
        require(++i < COUNT_OF(loaded), "too many workspaces");
    if (!loaded[i].ws)
        loaded[i].ws = ws;
    return &loaded[i].map;
}

static void load(struct workspace *ws, const struct frame *frame)
{
    struct error err;
    *map_of(ws) = map_with_frame((struct map){0}, *frame);
    require(map_on_backend(ws, map_of(ws), &(struct frame){0}, &err), err.message);
}

/* A pass over no pixels waits for the frame to arrive. */
static void wait_for_upload(const struct bench *bench, const struct workspace *ws)
{
    struct error err;
    struct pass_args args = {bench->nothing, bench->part.circle, .pivot = 0};
    require(bench->backend->fit.mask_moments(ws->lane, &args, 0, &(double){0}, &err), err.message);
}

/* With the checks that the daemon makes of every frame. */
static void fit(struct workspace *ws, const struct fit_spec *given, struct fit_result *result)
{
    static _Thread_local struct warnings warnings;
    struct error err;
    struct part part = {.map = *map_of(ws), .spec = *given};
    struct screening screening = {&part.map.frame, .finds_padding = true, .fringe_nm = FRINGE_NM};
    part.spec.probed = screening.frame;
    screen_edges(&screening);
    if (!fit_loaded(ws, &part.spec, result, &warnings, &err) ||
        !screen_fitted(&screening, &(struct analysis){ws, &part, &part.map.grid, result, &warnings},
                       &err))
        quit(err.code == ERR_OUT_OF_MEMORY ? EXIT_NO_ROOM : EXIT_FAILURE, err.message);
    require(!screening.padded && !warnings_bearing_on(&warnings, ON_SURFACE), "a false alarm");
}

/* A flickering rim moves the circle, and the coefficients with it. */
static void check_planted(const struct bench *bench, const struct fit_result *result, int input)
{
    const struct simulation *part = &bench->part;
    double moved = hypot(result->circle.cx - part->circle.cx, result->circle.cy - part->circle.cy) +
                   fabs(result->circle.radius - part->circle.radius),
           tolerance_nm = 0.02 + 1000 * moved / part->circle.radius;
    require(moved < 2, "a wrong circle");
    for (int i = 0; i < result->terms; i++) {
        struct term term = bases[bench->spec.plan.basis].term(i);
        double planted = 0;
        for (int j = 0; j < part->term_count; j++)
            planted +=
                part->terms[j].n == term.n && part->terms[j].m == term.m ? part->coeffs_nm[j] : 0;
        require(fabs(result->coefficients_nm[i] / gain_of(input) - planted) < tolerance_nm,
                "a wrong coefficient");
    }
    require(fabs(result->residual.rms_nm / gain_of(input) - NOISE_NM) < 0.01, "a wrong RMS");
}

static void ask_referee(struct bench *bench, const struct frame *frame, int input,
                        struct fit_result *wanted)
{
    struct fit_spec spec = bench->spec;
    spec.plan.method = METHOD_MOMENTS;
    spec.precision = PRECISION_DOUBLE;
    load(bench->referee, frame);
    fit(bench->referee, &spec, wanted);
    check_planted(bench, wanted, input);
}

static const struct fit_result *reference(struct bench *bench, int input)
{
    struct fit_result *wanted = &bench->references[input];
    int terms = bench->spec.plan.terms;
    if (wanted->terms != (terms == TERMS_AUTO ? TERMS_DEFAULT : terms))
        ask_referee(bench, &bench->steady[input], input, wanted);
    return wanted;
}

static void check(const struct fit_result *result, const struct fit_result *wanted)
{
    double allowed = PRECISION_PROMISE * (wanted->highest - wanted->lowest);
    bool near = result->pixels == wanted->pixels && result->terms == wanted->terms;
    for (int i = 0; i < wanted->terms; i++)
        near &= fabs(result->coefficients_nm[i] - wanted->coefficients_nm[i]) <= allowed;
    require(near && fabs(result->surface.pv_nm - wanted->surface.pv_nm) <= allowed &&
                fabs(result->surface.rms_nm - wanted->surface.rms_nm) <= allowed &&
                fabs(result->residual.pv_nm - wanted->residual.pv_nm) <= allowed &&
                fabs(result->residual.rms_nm - wanted->residual.rms_nm) <= allowed,
            "an answer misses the promise");
}

static int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

enum timing { WHOLE, MASK, BASIS, SOLVE, SURFACE, HOST, VALID_MASK, SUMS, REBUILD, TIMING_COUNT };
static const char *const timing_names[] = {"ms",         "mask_ms", "basis_ms",      "solve_ms",
                                           "surface_ms", "host_ms", "valid_mask_ms", "sums_ms",
                                           "rebuild_ms"};

/* The few flickering frames take turns, each time with one more dropout, so no mask comes twice. */
static const struct frame *new_frame(struct bench *bench, int round)
{
    static float *dropped, height;
    if (dropped)
        *dropped = height;
    int input = round % (bench->inputs + 1), side = bench->part.width;
    struct frame *frame = &bench->flickering[input];
    if (!frame->pixels)
        *frame = scaled_copy(bench, bench->steady[0].pixels, input, true);
    int row = side / 2 + round % 64, column = side / 2 + round / 64 * 16;
    for (dropped = (float *)frame_row(frame, row) + column; isnan(*dropped);)
        dropped++;
    height = *dropped;
    *dropped = NAN;
    return frame;
}

static struct workspace *load_new_frame(struct bench *bench, int round, int lanes)
{
    struct workspace *ws = bench->workspaces[round % lanes];
    load(ws, new_frame(bench, round));
    wait_for_upload(bench, ws);
    return ws;
}

static void time_one_by_one(struct bench *bench, bool changing, bool cold)
{
    static double times[TIMING_COUNT][MOST_ROUNDS];
    static struct fit_result results[MOST_ROUNDS];
    const struct fit_spec *spec = &bench->spec;
    /* Each lane has first to notice that its masks are volatile, which takes long with many
     * terms. */
    int lanes = spec->plan.terms == TERMS_AUTO ? LEAST_INPUTS : 1, round = 0;
    int untimed = changing ? max_int(lanes * VOLATILE_STREAK, bench->inputs + 1) : 0;
    for (int i = 0; i < untimed; i++)
        fit(load_new_frame(bench, i, lanes), spec, results);
    for (double end = monotonic_ms() + PATIENCE_MS;
         round < LEAST_ROUNDS || (round < MOST_ROUNDS && monotonic_ms() < end); round++) {
        struct workspace *ws = changing ? load_new_frame(bench, untimed + round, lanes)
                                        : bench->workspaces[cold ? 0 : round % bench->inputs];
        if (cold) {
            workspace_release_memory(ws);
            cache_empty(bench->cache);
        }
        struct fit_result result;
        double start = monotonic_ms();
        if (cold)
            load(ws, &bench->steady[round % bench->inputs]);
        watched.passes_ms = monotonic_ms() - start; /* the upload is not the host's work */
        fit(ws, spec, &result);
        double whole_ms = monotonic_ms() - start;
        double spent[] = {whole_ms,
                          result.stages.mask_ms,
                          result.stages.basis_ms,
                          result.stages.solve_ms,
                          result.stages.surface_ms,
                          whole_ms - watched.passes_ms,
                          watched.valid_mask_ms,
                          watched.sums_ms,
                          watched.rebuild_ms};
        for (int i = 0; i < TIMING_COUNT; i++)
            times[i][round] = spent[i];
        require(result.warm == !(changing || cold), "the plan was not in the state to be timed");
        results[round] = result;
    }
    for (int i = 0; i < round; i++) {
        struct fit_result own;
        if (changing)
            ask_referee(bench, new_frame(bench, untimed + i), (untimed + i) % (bench->inputs + 1),
                        &own);
        check(&results[i], changing ? &own : reference(bench, i % bench->inputs));
    }
    const struct fit_result *result = &results[round - 1];
    bool dense = spec->plan.method == METHOD_DENSE; /* whose passes are not watched */
    for (int i = 0; i < (dense ? HOST : TIMING_COUNT); i++) {
        qsort(times[i], round, sizeof(double), rising);
        printf("\"%s\": %.5f, ", timing_names[i], times[i][round / 2]);
    }
    bool single = result->precision == PRECISION_MIXED,
         single_surface = dense ? single : watched.rebuilt_in_single;
    printf("\"rounds\": %d, \"pixels\": %zu, \"iterations\": %d, ", round, result->pixels,
           result->iterations);
    printf("\"solve_bits\": %d, \"surface_bits\": %d", single ? 32 : 64, single_surface ? 32 : 64);
}

struct lane {
    struct bench *bench;
    int index, rounds;
    pthread_t thread;
};

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct workspace *ws = lane->bench->workspaces[lane->index];
    for (double end = monotonic_ms() + PATIENCE_MS; monotonic_ms() < end; lane->rounds++) {
        struct fit_result result;
        int input = (lane->index + lane->rounds) % lane->bench->inputs;
        load(ws, &lane->bench->steady[input]);
        fit(ws, &lane->bench->spec, &result);
        check(&result, reference(lane->bench, input));
    }
    return NULL;
}

static void time_pipelined(struct bench *bench, int count)
{
    struct lane lanes[LEAST_INPUTS];
    require(count >= 1 && count <= LEAST_INPUTS, "use 1 to 4 lanes");
    double start = monotonic_ms();
    for (int i = 0; i < count; i++) {
        lanes[i] = (struct lane){.bench = bench, .index = i};
        require(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) == 0, "no thread");
    }
    int rounds = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(lanes[i].thread, NULL);
        rounds += lanes[i].rounds;
    }
    printf("\"ms\": %.5f, \"rounds\": %d", (monotonic_ms() - start) / rounds, rounds);
}

static void run_case(struct bench *bench, const char *text)
{
    char state[16], method[16], *rest;
    int used = 0;
    require(sscanf(text, "%15[a-z]:%15[a-z]:%n", state, method, &used) == 2 && used, "a bad case");
    int terms = (int)strtol(text + used, &rest, 10);
    bool dense = strcmp(method, "moments") != 0, cold = strcmp(state, "cold") == 0;
    bench->spec = (struct fit_spec){
        .plan = {.pupil = {.islands = ISLANDS_AUTO,
                           .clear_aperture = 1,
                           .pixel_aspect = 1,
                           .doubts_outline = true},
                 .basis = terms == TERMS_DEFAULT ? BASIS_FRINGE : BASIS_NOLL,
                 .terms = terms == TERMS_DEFAULT ? TERMS_AUTO : terms,
                 .remove = 1 << ABERRATION_PISTON | 1 << ABERRATION_TILT,
                 .method = dense ? METHOD_DENSE : METHOD_MOMENTS},
        .normalization = NORMALIZATION_RMS,
        .precision = strcmp(method, "direct") == 0 ? PRECISION_DOUBLE : PRECISION_AUTO,
    };
    /* Larger fits spend their time on their own data. */
    bench->inputs = dense || terms > TERMS_DEFAULT ? LEAST_INPUTS : bench->made;
    bench->cache = cache_new((dense ? DENSE_CACHE_MIB : USUAL_CACHE_MIB) * MIB);
    require(bench->cache, "out of memory");
    for (int i = 0; i < bench->inputs; i++) {
        struct error err;
        bench->workspaces[i] = workspace_new(bench->backend, bench->cache, &err);
        require(bench->workspaces[i], err.message);
        reference(bench, i);
        load(bench->workspaces[i], &bench->steady[i]);
        if (!cold)
            fit(bench->workspaces[i], &bench->spec, &(struct fit_result){0});
        wait_for_upload(bench, bench->workspaces[i]);
    }
    printf("{");
    if (strcmp(state, "pipelined") == 0)
        time_pipelined(bench, *rest ? (int)strtol(rest + 1, NULL, 10) : 1);
    else
        time_one_by_one(bench, strcmp(state, "changing") == 0, cold);
    printf("}\n");
    fflush(stdout);
    for (int i = 0; i < bench->inputs; i++)
        workspace_free(bench->workspaces[i]);
    cache_free(bench->cache);
    memset(loaded, 0, sizeof loaded);
}

int main(int argc, char **argv)
{
    static struct bench bench;
    struct error err;
    require(argc >= 4, "usage: engine cpu|cuda SIDE STATE:METHOD:TERMS[:LANES]...");
    solver_init();
    bench.backend = strcmp(argv[1], "cuda") == 0 ? cuda_backend_new(0, &err)
                                                 : cpu_backend_new(SIMD_AUTO, 1, &err);
    require(bench.backend, err.message);
    watch(bench.backend);
    struct backend *cpu = cpu_backend_new(SIMD_AUTO, usable_cores(), &err);
    struct cache *cache = cache_new(USUAL_CACHE_MIB * MIB);
    require(cpu && cache, "cannot start the referee");
    bench.referee = workspace_new(cpu, cache, &err);
    require(bench.referee, err.message);
    make_inputs(&bench, (int)strtol(argv[2], NULL, 10));
    for (int i = 3; i < argc; i++)
        run_case(&bench, argv[i]);
    return 0;
}
