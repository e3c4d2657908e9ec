/* The routes by which the daemon describes itself. */
#include "daemon/handlers.h"

static const char *const state_names[] = {"warming", "ready", "stopping"};

static json_t *format_names(void)
{
    json_t *names = json_pack("[s]", "raw");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        json_array_append_new(names, json_string(formats[i]->name));
    return names;
}

/* clang-format off */
static json_t *limits_json(const struct config *config)
{
    return json_pack("{si si si si sI sI sI si si}",
        "min_side", FRAME_MIN_SIDE,
        "max_side", FRAME_MAX_SIDE,
        "max_order", ZERNIKE_MAX_ORDER,
        "max_terms", ZERNIKE_MAX_TERMS,
        "pool_bytes", (json_int_t)config->pool_mib << 20,
        "recent_bytes", (json_int_t)config->recent_mib << 20,
        "cache_bytes", (json_int_t)config->cache_mib << 20,
        "queue_frames", config->queue_frames,
        "recent_results", config->recent_results);
}

static json_t *load_json(struct service *service)
{
    struct lanes_stats lanes = lanes_stats(service->lanes);
    struct pool_stats pool = pool_stats(service->pool);
    struct recent_stats recent = recent_stats(service->recent);
    struct cache_stats cache = cache_stats(service->cache);
    return json_pack("{si si si sI sI sI sI sI sI}",
        "requests", (int)service->requests,
        "queued", lanes.queued,
        "running", lanes.running,
        "pool_used_bytes", (json_int_t)pool.used_bytes,
        "pool_idle_bytes", (json_int_t)pool.idle_bytes,
        "recent_bytes", (json_int_t)recent.frame_bytes,
        "recent_results", (json_int_t)recent.results,
        "cache_bytes", (json_int_t)cache.bytes,
        "cache_entries", (json_int_t)cache.entries);
}

bool get_info(struct request *request, struct error *err)
{
    (void)err;
    struct service *service = request->service;
    respond_json(request, json_finish(json_pack("{ss ss ss ss so ss so so si so so so}",
        "name", "flatd",
        "version", FLATD_VERSION,
        "node", service->config.node,
        "state", state_names[service->state],
        "uptime_s", json_figure(round(monotonic_ms() - service->started_ms) / 1e3),
        "backend", service->backend->name,
        "device", json_text(service->backend->device),
        "fallback_reason", json_text(service->fallback_reason),
        "lanes", service->config.lanes,
        "formats", format_names(),
        "limits", limits_json(&service->config),
        "load", load_json(service))));
    return true;
}
/* clang-format on */

bool get_health(struct request *request, struct error *err)
{
    (void)err;
    respond_json(request, json_finish(json_pack("{ss}", "status", "ok")));
    return true;
}

bool get_readiness(struct request *request, struct error *err)
{
    enum service_state state = request->service->state;
    if (state == SERVICE_WARMING)
        return error_set(err, ERR_NOT_READY, "the daemon is warming up; frames sent now will wait");
    if (state == SERVICE_STOPPING)
        return error_stopping(err);
    respond_json(request, json_finish(json_pack("{ss}", "status", state_names[state])));
    return true;
}

bool get_index(struct request *request, struct error *err)
{
    (void)err;
    json_t *list = json_array();
    for (const struct route *route = routes; route < routes + route_count; route++)
        json_array_append_new(list, json_pack("{ss ss ss}", "method", route->method, "path",
                                              route->path, "summary", route->summary));
    respond_json(request, json_finish(json_pack("{ss so}", "name", "flatd", "routes", list)));
    return true;
}
