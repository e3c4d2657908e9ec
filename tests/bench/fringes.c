/*
 * Times the daemon's own way from an upload in pinned memory to its figures, with one compute
 * thread for each lane. Prints JSON: the answers, and the mean time from each to the next.
 *
 *     fringes cpu|cuda LANES ROUNDS OPTIONS_AS_JSON FILE...
 */
#include "daemon/base/config.h"
#include "daemon/maps/measurement.h"
#include "gpu/device/gpu.h"
#include "optics/cpu/cpu.h"
#include "optics/fit/solver.h"
#include "tests/bench/uploads.h"

#include <pthread.h>
#include <string.h>

enum { MOST_FILES = 8, MOST_LANES = 16, WARM_UP = 4 };

static struct loader loader;
static struct measure_options options;
static pthread_barrier_t warmed;
static int rounds, files;

struct client {
    pthread_t thread;
    int index;
    struct buffer *uploads[MOST_FILES];
    struct measurement measurement;
    json_t *answers;
};

/* A real rim flickers, so no mask comes twice. Here one pixel dies in each round, and then revives.
 */
static void swap_pixel(const struct stack *stack, int round, uint8_t kept[MOST_FRAMES])
{
    size_t row = stack->height / 2 + round % 64, column = stack->width / 2 + round / 64;
    for (size_t frame = 0; stack->type == COUNT_U8 && frame < (size_t)stack->frames; frame++) {
        uint8_t *count = (uint8_t *)stack->counts + (frame * stack->height + row) * stack->width +
                         column,
                was = *count;
        *count = kept[frame];
        kept[frame] = was;
    }
}

static json_t *answer_of(const struct result *result, int file, double ms)
{
    const struct fit_result *fit = &result->found.fit;
    json_t *coefficients = json_array();
    for (int i = 0; i < fit->terms; i++)
        json_array_append_new(coefficients, json_real(fit->coefficients_nm[i]));
    return json_pack("{si sf s[fff] sI so sf sf sb}", "file", file, "ms", ms, "circle",
                     fit->circle.cx, fit->circle.cy, fit->circle.radius, "pixels",
                     (json_int_t)fit->pixels, "coefficients_nm", coefficients, "pv_nm",
                     fit->surface.pv_nm, "rms_nm", fit->surface.rms_nm, "doubted",
                     warnings_bearing_on(&result->warnings, ON_SURFACE) != 0);
}

static json_t *measure(struct client *client, int round)
{
    struct measurement *measurement = &client->measurement;
    struct analysis analysis;
    uint8_t kept[MOST_FRAMES] = {0};
    double start_ms = monotonic_ms();
    need(measurement_open(measurement, &loader, client->uploads[round % files], &options, &err));
    int number = client->index * (WARM_UP + rounds) + round;
    swap_pixel(&measurement->result.input.stack, number, kept);
    struct lane_task task = measurement_task(measurement);
    while (lane_task_next(&task, &err))
        task.ok = measurement_fit(measurement, &task, &analysis, &err) &&
                  measurement_judge(measurement, &task, &analysis, &err);
    need(task.ok);
    json_t *answer = answer_of(&measurement->result, round % files, monotonic_ms() - start_ms);
    swap_pixel(&measurement->result.input.stack, number, kept);
    measurement_close(measurement);
    return answer;
}

static void *run_client(void *argument)
{
    struct client *client = argument;
    for (int round = 0; round < WARM_UP; round++)
        json_decref(measure(client, round));
    pthread_barrier_wait(&warmed);
    for (int round = WARM_UP; round < WARM_UP + rounds; round++)
        json_array_append_new(client->answers, measure(client, round));
    return NULL;
}

static void open_compute(struct compute *compute, bool on_gpu, int lanes)
{
    static struct config config;
    solver_init();
    need(config_load(NULL, &(struct settings){0}, &config, &err) &&
         (compute->backend =
              on_gpu ? cuda_backend_new(0, &err) : cpu_backend_new(config.simd, 1, &err)) &&
         (compute->cache = cache_new(config.cache_mib * MIB)) &&
         (compute->pool = pool_new(lanes * config.pool_mib * MIB, compute->backend, NULL, NULL)) &&
         (compute->lanes =
              lanes_new(compute->lane_count = lanes, compute->backend, compute->cache, &err)));
    lanes_open(compute->lanes);
    loader = (struct loader){compute, .pool = compute->pool};
}

int main(int argc, char **argv)
{
    static struct compute compute;
    static struct client clients[MOST_LANES];
    static struct settings settings;
    files = argc - 5;
    int lanes = files > 0 ? (int)strtol(argv[2], NULL, 10) : 0;
    need((files <= MOST_FILES && lanes > 0 && lanes <= MOST_LANES) ||
         error_set(&err, ERR_BAD_OPTION, "give a back end, lanes, rounds, options and files"));
    rounds = (int)strtol(argv[3], NULL, 10);
    need(settings_add_text(&settings, argv[4], strlen(argv[4]), "the options", &err) &&
         measure_options_parse(&settings, &options, &err));
    open_compute(&compute, strcmp(argv[1], "cuda") == 0, lanes);
    pthread_barrier_init(&warmed, NULL, lanes + 1);
    for (struct client *client = clients; client < clients + lanes; client++) {
        client->index = (int)(client - clients);
        client->answers = json_array();
        for (int file = 0; file < files; file++)
            client->uploads[file] = load(compute.pool, argv[5 + file]);
        need(pthread_create(&client->thread, NULL, run_client, client) == 0 ||
             error_no_memory(&err));
    }
    pthread_barrier_wait(&warmed);
    double start_ms = monotonic_ms();
    for (int i = 0; i < lanes; i++)
        pthread_join(clients[i].thread, NULL);
    double each_ms = (monotonic_ms() - start_ms) / rounds / lanes;
    json_t *answers = json_array();
    for (int i = 0; i < lanes; i++)
        json_array_extend(answers, clients[i].answers);
    return json_dumpf(json_pack("{sf so}", "each_ms", each_ms, "answers", answers), stdout, 0) != 0;
}
