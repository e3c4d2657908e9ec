#include "daemon/api/service.h"

#include "daemon/api/arrivals.h"
#include "daemon/base/log.h"
#include "daemon/store/frames.h"
#include "gpu/device/gpu.h"
#include "optics/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DRAIN_POLL_US = 5000,
    LAST_ANSWERS_MS = 500,
    READER_THREADS = 4,
    FOLLOWER_THREADS = 4,
    BACKGROUND_TASKS = 3,
    UNREAD_PAGES_MIB = 64,
    PICTURES_MIB = 16,
};

static bool open_backend(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    if (config->backend != BACKEND_CPU) {
        if ((service->compute.backend = cuda_backend_new(config->device, err)))
            return true;
        if (config->backend == BACKEND_CUDA)
            return error_prefix(err, "%s", "backend=cuda cannot start");
        memcpy(service->fallback_reason, err->message, MESSAGE_SIZE);
        log_line("using the CPU, because CUDA is not available: %s", err->message);
    }
    service->compute.backend = cpu_backend_new(config->simd, config->threads, err);
    return service->compute.backend != NULL;
}

static bool reclaim_frame(void *context, size_t short_bytes)
{
    struct result_cache *results = ((struct service *)context)->archive.results;
    return (result_cache_stats(results).frame_bytes >= short_bytes &&
            result_cache_drop_frame(results)) ||
           arrivals_displace_stalled();
}

static bool open_archive(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    struct archive *archive = &service->archive;
    long long last_seq, auto_bytes;
    if (!(archive->store = store_open(config->state_dir, err)) ||
        !entries_last_seq(archive->store, &last_seq, err) ||
        !entries_auto_bytes(archive->store, &auto_bytes, err) ||
        !clock_load(archive->store, &service->retention.clock, err))
        return false;
    service->retention.auto_frames_bytes = auto_bytes;
    if (!archive->store->health.damaged) /* or it might not know a frame that is wanted */
        frames_reconcile_all(archive->store);
    archive->results = result_cache_new(config->recent_results, config->recent_mib * MIB, last_seq);
    return archive->results || error_no_memory(err);
}

static void take_retention(struct service *service, const struct config *config)
{
    service->retention.retain_days = config->retain_days;
    service->retention.retain_frames_days = config->retain_frames_days;
    service->retention.auto_frames_mib = config->auto_frames_mib;
}

/* Gives each layer the parts that it uses. */
static void connect_layers(struct service *service)
{
    struct compute *compute = &service->compute;
    compute->pool = service->archive.pool = service->pool;
    compute->lane_count = service->config.lanes;
    service->retention.lifecycle = compute->lifecycle = &service->lifecycle;
    service->retention.archive = &service->archive;
    service->archive.lanes = compute->lanes;
    service->archive.node = service->config.node;
    service->loader = (struct loader){compute, &service->archive, service->pool,
                                      service->loader.decoders, &service->locks};
    service->jobs = (struct jobs){&service->loader, &service->config, &service->retention,
                                  .prometheus = service->prometheus};
    service->gateway = (struct gateway){service, &service->config, service->access, service->pool};
}

bool service_open(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    struct compute *compute = &service->compute;
    service->lifecycle.started_ms = monotonic_ms();
    service->locks =
        (struct key_locks){PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER};
    take_retention(service, config);
    solver_init();
    if (!(service->access = access_new(config, err)) || !open_backend(service, err) ||
        !open_archive(service, err))
        return false;

    int places = config->queue_frames + config->lanes;
    compute->cache = cache_new(config->cache_mib * MIB);
    service->pictures = cache_new(PICTURES_MIB * MIB);
    service->pool = pool_new(config->pool_mib * MIB, compute->backend, reclaim_frame, service);
    service->pages = pool_new(UNREAD_PAGES_MIB * MIB, compute->backend, NULL, NULL);
    service->loader.decoders = decoders_new(config);
    service->prometheus = prometheus_new();
    service->workers = thread_pool_new(places + BACKGROUND_TASKS, places + BACKGROUND_TASKS);
    service->readers = thread_pool_new(READER_THREADS, config->connections);
    service->followers = thread_pool_new(FOLLOWER_THREADS, places);
    if (!compute->cache || !service->pictures || !service->pool || !service->pages ||
        !service->loader.decoders || !service->prometheus || !service->workers ||
        !service->readers || !service->followers ||
        !admission_init(&service->admission, places, config->pool_mib * MIB))
        return error_no_memory(err);
    if (!(compute->lanes = lanes_new(config->lanes, compute->backend, compute->cache, err)))
        return false;
    connect_layers(service);
    return jobs_open(&service->jobs, err) &&
           (service->events = events_start(&service->archive, config, err));
}

bool service_reload(struct service *service, const struct config *config, struct error *err)
{
    if (!access_reload(service->access, config, err))
        return false;
    take_retention(service, config);
    events_end_streams(service->events); /* so that each must show its token again */
    return true;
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
    if (atomic_exchange(&service->lifecycle.state, SERVICE_STOPPING) == SERVICE_READY)
        wait_for_work(service, service->config.drain_timeout_s * 1e3);
    if (service->lifecycle.backend_lost) /* long enough for a load balancer to see it */
        usleep(LAST_ANSWERS_MS * 1000);
    if (service->requests > 0)
        log_line("giving up on %d unfinished requests", service->requests);
    service->lifecycle.given_up = true;
    if (service->compute.lanes)
        lanes_close(service->compute.lanes);
    thread_pool_stop(service->workers);
    thread_pool_stop(service->readers);
    events_stop(service->events);
    wait_for_work(service, LAST_ANSWERS_MS);
}

void service_close(struct service *service)
{
    thread_pool_free(service->workers);
    thread_pool_free(service->readers);
    thread_pool_free(service->followers);
    decoders_free(service->loader.decoders);
    free(service->events);

    retention_log(&service->retention, 0);
    clock_close(service->archive.store, &service->retention.clock);
    store_close(service->archive.store);
    lanes_free(service->compute.lanes);
    result_cache_free(service->archive.results);
    pool_free(service->pool);
    pool_free(service->pages);
    cache_free(service->compute.cache);
    cache_free(service->pictures);
    if (service->compute.backend)
        service->compute.backend->destroy(service->compute.backend);
    admission_clear(&service->admission);
    access_free(service->access);
    free(service->prometheus);
    jobs_close(&service->jobs);
}
