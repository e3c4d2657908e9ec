#include "daemon/api/service.h"

#include "daemon/api/arrivals.h"
#include "daemon/base/log.h"
#include "daemon/base/signals.h"
#include "daemon/compute/crash_log.h"
#include "daemon/store/calibrations.h"
#include "daemon/store/frames.h"
#include "daemon/zmq/publisher.h"
#include "gpu/device/gpu.h"
#include "optics/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DRAIN_POLL_US = 5000,
    LAST_ANSWERS_MS = 500,
    READER_THREADS = 4,
    BACKGROUND_TASKS = 3,
    UNREAD_PAGES_MIB = 64,
    PICTURES_MIB = 16,
    SMALL_DATABASE_MIB = 16,
    FIRST_SCRUB_MS = 60000,
    AUTO_FRAMES_PERCENT = 10 /* of the disk */
};

static bool open_backend(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    if (config->backend != BACKEND_CPU) {
        if ((service->backend = cuda_backend_new(config->device, err)))
            return true;
        if (config->backend == BACKEND_CUDA)
            return error_set(err, err->code, "backend=cuda cannot start: %s", err->message);
        memcpy(service->fallback_reason, err->message, MESSAGE_SIZE);
        log_line("using the CPU, because CUDA is not available: %s", err->message);
    }
    service->backend = cpu_backend_new(config->simd, config->threads, err);
    return service->backend != NULL;
}

static bool reclaim_frame(void *context, size_t short_bytes)
{
    struct result_cache *results = ((struct service *)context)->results;
    return (result_cache_stats(results).frame_bytes >= short_bytes &&
            result_cache_drop_frame(results)) ||
           arrivals_displace_stalled();
}

/* A large database would hold up the start, and is left to the housekeeping. */
static void scrub_if_small(struct service *service)
{
    struct stat file;
    service->next_scrub_ms = monotonic_ms() + FIRST_SCRUB_MS;
    if (stat(service->store->database, &file) == 0 &&
        (size_t)file.st_size <= SMALL_DATABASE_MIB * MIB)
        store_scrub(service->store, &service->given_up);
}

static bool open_store(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    long long last_seq, auto_bytes;
    struct store *store = service->store = store_open(config->state_dir, err);
    if (!store || !entries_last_seq(store, &last_seq, err) ||
        !entries_auto_bytes(store, &auto_bytes, err) ||
        !clock_load(store, &service->retention.clock, err) ||
        !entries_list_jobs(store, &service->left_over, err) ||
        !calibrations_list_unfinished(store, &service->solves_left_over, err) ||
        !crash_log_open(store->folder, !service->left_over && !service->solves_left_over, err))
        return false;
    service->auto_frames_bytes = auto_bytes;
    scrub_if_small(service);
    if (!store->health.damaged) /* or it might not know a frame that is wanted */
        frames_reconcile_all(store);
    log_line("keeping results in %s%s", config->state_dir,
             service->left_over ? ", where jobs are waiting" : "");
    service->results = result_cache_new(config->recent_results, config->recent_mib * MIB, last_seq);
    return service->results || error_no_memory(err);
}

static void take_retention(struct service *service, const struct config *config)
{
    service->retain_days = config->retain_days;
    service->retain_frames_days = config->retain_frames_days;
    service->auto_frames_mib = config->auto_frames_mib;
}

bool service_open(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    service->started_ms = monotonic_ms();
    service->claims = (struct claims)CLAIMS_INITIALIZER;
    service->solve_slot = SOLVE_SLOT_INITIALIZER;
    take_retention(service, config);
    solver_init();
    if (!(service->access = access_new(config, err)) || !open_backend(service, err) ||
        !open_store(service, err))
        return false;

    int places = config->queue_frames + config->lanes;
    service->cache = cache_new(config->cache_mib * MIB);
    service->pictures = cache_new(PICTURES_MIB * MIB);
    service->pool = pool_new(config->pool_mib * MIB, service->backend, reclaim_frame, service);
    service->pages = pool_new(UNREAD_PAGES_MIB * MIB, service->backend, NULL, NULL);
    service->decoders = decoders_new(config);
    service->prometheus = prometheus_new();
    service->workers = thread_pool_new(places + BACKGROUND_TASKS, places + BACKGROUND_TASKS);
    service->readers = thread_pool_new(READER_THREADS, config->connections);
    if (!service->cache || !service->pictures || !service->pool || !service->pages ||
        !service->decoders || !service->prometheus || !service->workers || !service->readers ||
        !admission_init(&service->admission, places, config->pool_mib * MIB))
        return error_no_memory(err);
    return (service->lanes = lanes_new(config->lanes, service->backend, service->cache, err)) &&
           (service->events = events_start(service, err)) &&
           (listener_is_off(config->publish) ||
            (service->publisher = publisher_open(config, service->access, err)));
}

bool service_reload(struct service *service, const struct config *config, struct error *err)
{
    if (!access_reload(service->access, config, err))
        return false;
    take_retention(service, config);
    events_end_streams(service->events); /* so that each must show its token again */
    return true;
}

long long service_auto_frames_budget(const struct service *service)
{
    long long mib = service->auto_frames_mib;
    return mib == OPTION_AUTO ? service->store->disk_bytes * AUTO_FRAMES_PERCENT / 100 : mib << 20;
}

void service_lose_backend(struct service *service, const struct error *cause)
{
    crash_log_record();
    if (atomic_exchange(&service->backend_lost, true))
        return;
    service->state = SERVICE_STOPPING;
    log_problem(cause, "the GPU context is lost, so flatd will exit to be restarted", NULL, NULL);
    lanes_close(service->lanes);
    signals_wake();
}

static void wait_for_work(struct service *service, double limit_ms)
{
    double end = monotonic_ms() + limit_ms;
    while ((service->requests > 0 || admission_count(&service->admission) > 0) &&
           monotonic_ms() < end)
        usleep(DRAIN_POLL_US);
}

void service_drain(struct service *service)
{
    if (atomic_exchange(&service->state, SERVICE_STOPPING) == SERVICE_READY)
        wait_for_work(service, service->config.drain_timeout_s * 1e3);
    if (service->backend_lost) /* long enough for a load balancer to see it */
        usleep(LAST_ANSWERS_MS * 1000);
    if (service->requests > 0)
        log_line("giving up on %d unfinished requests", service->requests);
    service->given_up = true;
    if (service->lanes)
        lanes_close(service->lanes);
    thread_pool_stop(service->workers);
    thread_pool_stop(service->readers);
    events_stop(service->events);
    wait_for_work(service, LAST_ANSWERS_MS);
}

void service_close(struct service *service)
{
    thread_pool_free(service->workers);
    thread_pool_free(service->readers);
    decoders_free(service->decoders);
    events_free(service->events);
    publisher_close(service->publisher);
    retention_log(&service->retention);
    clock_close(service->store, &service->retention.clock);
    store_close(service->store);
    lanes_free(service->lanes);
    result_cache_free(service->results);
    pool_free(service->pool);
    pool_free(service->pages);
    cache_free(service->cache);
    cache_free(service->pictures);
    if (service->backend)
        service->backend->destroy(service->backend);
    admission_clear(&service->admission);
    access_free(service->access);
    free(service->prometheus);
    free(service->left_over);
    free(service->solves_left_over);
}
