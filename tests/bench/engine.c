/*
 * Times the engine with no network: 36 terms with PV and RMS, every answer checked. Prints the
 * milliseconds a frame.
 *
 *   engine BACKEND SIDE resident         the frame is on the back end already; the median
 *   engine BACKEND SIDE changing         the same, but no mask is in the cache; the median
 *   engine BACKEND SIDE pipelined LANES  from pinned host memory, lanes side by side; the mean
 */
#include "gpu/gpu.h"
#include "optics/cpu/cpu.h"
#include "optics/fit.h"
#include "optics/simulate.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* At 4096 x 4096 the inputs outgrow any cache. */
enum { INPUTS = 4, ROUNDS = 200, PAGE = 4096 };

struct input {
    struct frame frame;
    double coefficients_nm[TERMS_DEFAULT];
};

struct bench {
    struct backend *backend;
    struct input inputs[INPUTS];
    struct fitter *fitters[INPUTS];
    struct fit_spec spec;
};

struct lane {
    struct bench *bench;
    int index;
    pthread_t thread;
};

static void require(bool ok, const char *message)
{
    if (!ok) {
        fprintf(stderr, "engine: %s\n", message);
        exit(1);
    }
}

static void make_input(struct bench *bench, int side, int index, double dropouts)
{
    static struct simulation part;
    struct input *input = &bench->inputs[index];
    part = (struct simulation){side,
                               side,
                               circle_inscribed(side, side, 1),
                               TERMS_DEFAULT,
                               .noise_nm = 0.5,
                               .dropouts = dropouts};
    for (int i = 0; i < TERMS_DEFAULT; i++) {
        part.terms[i] = bases[BASIS_FRINGE].term(i);
        input->coefficients_nm[i] = 100 * cos(i * (index + 1.0)) / (i + 1);
        part.amounts_nm[i] =
            input->coefficients_nm[i] / zernike_scale(part.terms[i], NORMALIZATION_PEAK);
    }
    size_t bytes = round_up(sizeof(float) * side * side, PAGE);
    float *pixels = aligned_alloc(PAGE, bytes);
    uint64_t seed = index;
    require(pixels && simulate_frame(&part, &seed, pixels), "out of memory");
    if (bench->backend->pin)
        require(bench->backend->pin(bench->backend, pixels, bytes), "cannot pin memory");
    input->frame = (struct frame){pixels, side, side, false, NAN, 0, 1};
}

static void load(struct bench *bench, int lane, int input)
{
    struct error err;
    require(fitter_load(bench->fitters[lane], &bench->inputs[input].frame, &err), err.message);
}

static void fit(struct bench *bench, int lane, int input, const struct fit_spec *spec)
{
    struct fit_result result;
    struct warnings warnings = {0};
    struct error err;
    require(fitter_fit(bench->fitters[lane], spec, &result, &warnings, &err), err.message);
    for (int i = 0; i < TERMS_DEFAULT; i++)
        require(fabs(result.coefficients_nm[i] - bench->inputs[input].coefficients_nm[i]) < 0.1,
                "a wrong coefficient");
    require(fabs(result.residual.rms_nm - 0.5) < 0.01, "a wrong RMS");
}

static int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double time_resident(struct bench *bench, bool changing)
{
    double times[ROUNDS];
    struct fit_spec spec = bench->spec;
    for (int i = 0; i < ROUNDS; i++) {
        if (changing) /* a spec of its own makes each plan afresh, as a new mask would */
            spec.plan.pupil.obscuration += 1e-12;
        double start = monotonic_ms();
        fit(bench, i % INPUTS, i % INPUTS, &spec);
        times[i] = monotonic_ms() - start;
    }
    qsort(times, ROUNDS, sizeof *times, rising);
    return times[ROUNDS / 2];
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    for (int i = 0; i < ROUNDS; i++) {
        int input = (lane->index + i) % INPUTS;
        load(lane->bench, lane->index, input);
        fit(lane->bench, lane->index, input, &lane->bench->spec);
    }
    return NULL;
}

static double time_pipelined(struct bench *bench, int count)
{
    struct lane lanes[INPUTS];
    require(count >= 1 && count <= INPUTS, "use 1 to 4 lanes");
    double start = monotonic_ms();
    for (int i = 0; i < count; i++) {
        lanes[i] = (struct lane){.bench = bench, .index = i};
        require(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) == 0, "no thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(lanes[i].thread, NULL);
    return (monotonic_ms() - start) / (count * ROUNDS);
}

int main(int argc, char **argv)
{
    static struct bench bench = {
        .spec.plan = {.pupil = {.clear_aperture = 1, .pixel_aspect = 1},
                      .remove = 1 << ABERRATION_PISTON | 1 << ABERRATION_TILT},
    };
    struct error err;
    require(argc >= 4, "usage: engine cpu|cuda SIDE resident|changing|pipelined [LANES]");
    solver_init();
    bench.backend = strcmp(argv[1], "cuda") == 0 ? cuda_backend_new(0, &err)
                                                 : cpu_backend_new(SIMD_AUTO, 1, &err);
    require(bench.backend, err.message);
    bool changing = strcmp(argv[3], "changing") == 0;
    struct cache *cache = cache_new(128 * MIB);
    for (int i = 0; i < INPUTS; i++) {
        make_input(&bench, (int)strtol(argv[2], NULL, 10), i, changing ? 0.001 : 0);
        bench.fitters[i] = fitter_new(bench.backend, cache, &err);
        require(bench.fitters[i], err.message);
        load(&bench, i, i);
        fit(&bench, i, i, &bench.spec);
    }
    printf("%.5f\n", argc > 4 ? time_pipelined(&bench, (int)strtol(argv[4], NULL, 10))
                              : time_resident(&bench, changing));
    return 0;
}
