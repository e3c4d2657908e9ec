#include "daemon/serve.h"

#include "daemon/base/log.h"
#include "daemon/base/signals.h"
#include "daemon/http/server.h"
#include "daemon/local/server.h"
#include "daemon/store/frames.h"
#include "daemon/warm.h"
#include "daemon/zmq/allocator.h"
#include "daemon/zmq/publisher.h"
#include "daemon/zmq/router.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

enum { TICK_MS = 500, MALLOC_ARENAS = 4 };

struct daemon {
    struct service service;
    struct http_server *http;
    struct router *router;
    struct local_server *local;
    struct publisher publisher;
    struct task maintenance;
    atomic_bool maintaining;
    const char *path;
    const struct settings *flags;
    bool stalled;
};

static void prepare_process(void)
{
    signals_catch();
    json_watch_allocations();
    /* Memory that is freed in one arena is of no use to another, and jobs move between threads. */
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void announce(void *context, const struct entry *added)
{
    struct daemon *daemon = context;
    events_notify(daemon->service.events);
    char *document = added && daemon->publisher.endpoint.socket
                         ? archive_document(&daemon->service.archive, added)
                         : NULL;
    if (document)
        publisher_send(&daemon->publisher, added->labels[LABEL_SOURCE], document);
    free(document);
}

/* Retention, the trash, and the store's health. */
static void maintain(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct daemon, maintenance);
    struct service *service = &daemon->service;
    struct store *store = service->archive.store;
    if (!store->health.damaged)
        retention_apply(&service->retention);
    frames_empty_trash(store);
    store_check(store);
    if (monotonic_ms() >= store->next_scrub_ms && !store->health.damaged)
        store_scrub(store, &service->lifecycle.given_up);
    daemon->maintaining = false;
}

static bool start(struct daemon *daemon, struct error *err)
{
    struct service *service = &daemon->service;
    const struct config *config = &service->config;
    service->archive = (struct archive){.announce = announce, .context = daemon};
    daemon->maintenance.run = maintain;
    if (!service_open(service, err))
        return false;
    if (!listener_is_off(config->zmq) && !allocator_install(service->pool))
        log_line("libzmq cannot be given the pool's memory, so large ZeroMQ frames will be slow");
    if (!(listener_is_off(config->publish) ||
          publisher_open(&daemon->publisher, config, service->access, err)) ||
        !(listener_is_off(config->http) || (daemon->http = http_start(&service->gateway, err))) ||
        !(listener_is_off(config->zmq) ||
          (daemon->router = router_start(&service->gateway, err))) ||
        !(listener_is_off(config->socket) ||
          (daemon->local = local_start(&service->gateway, err))) ||
        !warm_up(service, err) || !jobs_resume(&service->jobs, service->workers, err))
        return false;
    service->lifecycle.state = SERVICE_READY;
    const struct backend *backend = service->compute.backend;
    log_line("ready: version %s on %s (%s)", FLATD_VERSION, backend->name, backend->device);
    sd_notifyf(0, "READY=1\nSTATUS=Measuring on %s (%s)", backend->name, backend->device);
    lanes_open(service->compute.lanes);
    return true;
}

static void reload(struct daemon *daemon)
{
    struct config config;
    struct error err;
    sd_notify(0, "RELOADING=1");
    if (config_load(daemon->path, daemon->flags, &config, &err) &&
        service_reload(&daemon->service, &config, &err)) {
        if (daemon->local && access_has_tokens(daemon->service.access))
            local_end_connections(daemon->local);
        config_log_fixed_changes(&daemon->service.config, &config);
        log_line("reloaded");
    } else {
        log_problem(&err, "the reload failed, so the old settings stay", NULL, NULL);
    }
    sd_notify(0, "READY=1");
}

/* An idle daemon is healthy; one whose lane has stopped moving is not. */
static void feed_watchdog(struct daemon *daemon)
{
    struct service *service = &daemon->service;
    bool stalled =
        lanes_stats(service->compute.lanes).longest_ms > service->config.stall_timeout_s * 1e3;
    if (stalled && !daemon->stalled)
        log_line("a lane has held one frame for over %g s, so the watchdog is not being fed",
                 service->config.stall_timeout_s);
    daemon->stalled = stalled;
    if (!stalled)
        sd_notify(0, "WATCHDOG=1");
}

static void run(struct daemon *daemon)
{
    uint64_t watchdog_us = 0;
    bool watched = sd_watchdog_enabled(0, &watchdog_us) > 0;
    double tick_ms = watched ? fmin(TICK_MS, (double)watchdog_us / 3e3) : TICK_MS;
    while (!signals_stop() && !daemon->service.lifecycle.backend_lost) {
        if (signals_take_reload())
            reload(daemon);
        if (watched)
            feed_watchdog(daemon);
        if (daemon->http)
            http_enforce_deadlines(daemon->http);
        if (!atomic_exchange(&daemon->maintaining, true) &&
            !thread_pool_submit(daemon->service.workers, &daemon->maintenance, &(struct error){0}))
            daemon->maintaining = false;
        signals_wait(monotonic_ms() + tick_ms);
    }
    if (signals_stop())
        log_line("stopping on SIG%s", sigabbrev_np(signals_stop()));
    sd_notify(0, "STOPPING=1");
}

bool serve(const struct config *config, const char *path, const struct settings *flags,
           struct error *err)
{
    static struct daemon daemon;
    daemon.service.config = *config;
    daemon.path = path;
    daemon.flags = flags;
    prepare_process();
    bool started = start(&daemon, err);
    if (started)
        run(&daemon);
    service_drain(&daemon.service);
    local_stop(daemon.local);
    router_stop(daemon.router);
    http_stop(daemon.http);
    endpoint_close(&daemon.publisher.endpoint);
    service_close(&daemon.service);
    return started && (!daemon.service.lifecycle.backend_lost ||
                       error_set(err, ERR_BACKEND_LOST, "stopped, having lost the GPU context"));
}
