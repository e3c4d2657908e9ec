/* The routes by which the daemon describes itself. */
#include "daemon/api/routes/handlers.h"
#include "proto/formats/basis.h"

#include "proto/base/text.h"

static const char *const state_names[] = {"warming", "ready", "stopping"};

static json_t *format_names(void)
{
    json_t *names = json_pack("[s]", "raw");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        json_array_append_new(names, json_string(formats[i]->name));
    return names;
}

/* clang-format off */
static json_t *limits_json(const struct service *service)
{
    const struct config *config = &service->config;
    return json_pack("{si si si si si sI sI sI sI sI sI si si si}",
        "min_side", FRAME_MIN_SIDE,
        "max_side", FRAME_MAX_SIDE,
        "max_order", ZERNIKE_MAX_ORDER,
        "max_terms", ZERNIKE_MAX_TERMS,
        "max_modes", MOST_MODES,
        "basis_bytes", (json_int_t)BASIS_MAX_BYTES,
        "pool_bytes", (json_int_t)config->pool_mib << 20,
        "recent_bytes", (json_int_t)config->recent_mib << 20,
        "cache_bytes", (json_int_t)config->cache_mib << 20,
        "solve_bytes", (json_int_t)config->solve_mib << 20,
        "auto_frames_bytes", (json_int_t)retention_budget(&service->retention),
        "queue_frames", config->queue_frames,
        "event_streams", config->event_streams,
        "recent_results", config->recent_results);
}

static json_t *load_json(struct service *service)
{
    struct lanes_stats lanes = lanes_stats(service->compute.lanes);
    struct pool_stats pool = pool_stats(service->pool);
    struct result_cache_stats results = result_cache_stats(service->archive.results);
    struct cache_stats cache = cache_stats(service->compute.cache);
    return json_pack("{si si si si si sI sI sI sI sI sI sI sI}",
        "jobs", admission_count(&service->admission),
        "event_streams", events_stream_count(service->events),
        "requests", (int)service->requests,
        "queued", lanes.queued,
        "running", lanes.running,
        "store_free_bytes", (json_int_t)service->archive.store->free_bytes,
        "auto_frames_bytes", (json_int_t)service->retention.auto_frames_bytes,
        "pool_used_bytes", (json_int_t)pool.used_bytes,
        "pool_idle_bytes", (json_int_t)pool.idle_bytes,
        "recent_bytes", (json_int_t)results.frame_bytes,
        "recent_results", (json_int_t)results.results,
        "cache_bytes", (json_int_t)cache.bytes,
        "cache_entries", (json_int_t)cache.entries);
}

bool get_info(struct request *request, struct error *err)
{
    (void)err;
    struct service *service = request->service;
    enum service_state state = service->lifecycle.state;
    return respond_object(request, json_pack("{ss ss ss so ss so ss so so si so so so so}",
        "name", "flatd",
        "version", FLATD_VERSION,
        "node", service->config.node,
        "lab", json_text(service->config.lab),
        "state", state_names[state],
        "uptime_s", json_finite(round(monotonic_ms() - service->lifecycle.started_ms) / 1e3),
        "backend", service->compute.backend->name,
        "device", json_text(service->compute.backend->device),
        "fallback_reason", json_text(service->fallback_reason),
        "lanes", service->config.lanes,
        "store", identity_json(&service->archive.store->identity),
        "formats", format_names(),
        "limits", limits_json(service),
        "load", load_json(service)));
}
/* clang-format on */

bool get_health(struct request *request, struct error *err)
{
    (void)err;
    return respond_object(request, json_pack("{ss}", "status", "ok"));
}

static bool is_ready(const struct service *service, struct error *err)
{
    enum service_state state = service->lifecycle.state;
    if (service->lifecycle.backend_lost)
        return error_set(err, ERR_BACKEND_LOST,
                         "the GPU context is lost; the daemon is exiting, to be restarted");
    if (state == SERVICE_WARMING)
        return error_set(err, ERR_NOT_READY, "the daemon is warming up; frames sent now will wait");
    if (state == SERVICE_STOPPING)
        return error_stopping(err);
    return health_is_good(&service->archive.store->health, err);
}

bool get_readiness(struct request *request, struct error *err)
{
    return is_ready(request->service, err) &&
           respond_object(request, json_pack("{ss}", "status", "ready"));
}

static void print_gauges(struct service *service, FILE *out)
{
    struct pool_stats pool = pool_stats(service->pool);
    const struct {
        const char *name, *help;
        long long value;
    } gauges[] = {
        {"ready", "Whether /readyz answers 200.", is_ready(service, &(struct error){0})},
        {"backend_fallback", "Whether backend=auto fell back to the CPU.",
         *service->fallback_reason != 0},
        {"jobs", "Requests that hold a place in the queue.", admission_count(&service->admission)},
        {"jobs_limit", "Places in the queue.", service->admission.most_count},
        {"lanes_busy", "Lanes that hold a frame.", lanes_stats(service->compute.lanes).running},
        {"event_streams", "Open event streams.", events_stream_count(service->events)},
        {"pool_used_bytes", "Frame memory in use, recent frames included.",
         (long long)pool.used_bytes},
        {"pool_recent_bytes", "Frame memory that recent frames hold, and would give up.",
         (long long)result_cache_stats(service->archive.results).frame_bytes},
        {"pool_budget_bytes", "The limit of frame memory.", (long long)pool.budget_bytes},
        {"cache_bytes", "Memory in warm plans, masks and bases.",
         (long long)cache_stats(service->compute.cache).bytes},
        {"store_healthy", "Whether the store is undamaged, and its disk can be written.",
         service->archive.store->health.good},
        {"store_free_bytes", "Free space on the state folder's disk.",
         service->archive.store->free_bytes},
        {"store_disk_bytes", "The size of that disk.", service->archive.store->disk_bytes},
        {"auto_frames_bytes", "Disk in the frames that keep=auto keeps.",
         service->retention.auto_frames_bytes},
        {"auto_frames_budget_bytes", "The limit of that, past which the oldest go.",
         retention_budget(&service->retention)},
    };
    prometheus_print_heading(out, "build_info", "gauge", "The version, back end and node.");
    fprintf(out, "flatd_build_info{version=\"%s\",backend=\"%s\",node=\"%s\"} 1\n", FLATD_VERSION,
            service->compute.backend->name, service->config.node);
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        prometheus_print_heading(out, gauges[i].name, "gauge", gauges[i].help);
        fprintf(out, "flatd_%s %lld\n", gauges[i].name, gauges[i].value);
    }
}

bool get_metrics(struct request *request, struct error *err)
{
    struct text text;
    if (!text_open(&text))
        return error_no_memory(err);
    print_gauges(request->service, text.out);
    prometheus_print(request->service->prometheus, text.out);
    respond_text(request, 200, "text/plain; version=0.0.4; charset=utf-8", text_finish(&text));
    return true;
}

bool get_index(struct request *request, struct error *err)
{
    (void)err;
    json_t *list = json_array();
    for (const struct route *route = routes; route < routes + route_count; route++)
        json_array_append_new(list, json_pack("{ss ss ss}", "method", route->method, "path",
                                              route->path, "summary", route->summary));
    return respond_object(request,
                          json_pack("{ss sb so}", "name", "flatd", "needs_token",
                                    access_has_tokens(request->service->access), "routes", list));
}
