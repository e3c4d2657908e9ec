#include "daemon/service.h"

#include "daemon/log.h"
#include "daemon/zmq/publisher.h"
#include "gpu/gpu.h"
#include "optics/cpu/cpu.h"

#include <string.h>
#include <unistd.h>

enum { DRAIN_POLL_US = 5000, LAST_ANSWERS_MS = 500 };

static bool open_backend(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    if (config->backend != BACKEND_CPU) {
        service->backend = cuda_backend_new(config->device, err);
        if (service->backend)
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
    struct recent *recent = ((struct service *)context)->recent;
    return recent_stats(recent).frame_bytes >= short_bytes && recent_drop_frame(recent);
}

static void announce(void *context, const char *source, const char *document)
{
    struct service *service = context;
    if (service->publisher)
        publisher_send(service->publisher, source, document);
}

bool service_open(struct service *service, struct error *err)
{
    const struct config *config = &service->config;
    service->started_ms = monotonic_ms();
    solver_init();
    if (!open_backend(service, err))
        return false;
    service->cache = cache_new(config->cache_mib * MIB);
    service->pool = pool_new(config->pool_mib * MIB, service->backend, reclaim_frame, service);
    service->recent =
        recent_new(config->recent_results, config->recent_mib * MIB, announce, service);
    if (!service->cache || !service->pool || !service->recent)
        return error_no_memory(err);
    service->lanes =
        lanes_new(config->lanes, config->queue_frames, service->backend, service->cache, err);
    return service->lanes && (listener_is_off(config->publish) ||
                              (service->publisher = publisher_open(config->publish, err)));
}

static void wait_for_requests(const struct service *service, double limit_ms)
{
    for (double end = monotonic_ms() + limit_ms; service->requests > 0 && monotonic_ms() < end;)
        usleep(DRAIN_POLL_US);
}

void service_drain(struct service *service)
{
    if (atomic_exchange(&service->state, SERVICE_STOPPING) == SERVICE_READY)
        wait_for_requests(service, service->config.drain_timeout_s * 1e3);
    if (service->requests > 0)
        log_line("giving up on %d unfinished requests", service->requests);
    if (service->lanes)
        lanes_stop(service->lanes);
    wait_for_requests(service, LAST_ANSWERS_MS);
}

void service_close(struct service *service)
{
    lanes_free(service->lanes);
    publisher_close(service->publisher);
    recent_free(service->recent);
    pool_free(service->pool);
    cache_free(service->cache);
    if (service->backend)
        service->backend->destroy(service->backend);
}
