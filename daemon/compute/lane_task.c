#include "daemon/compute/lane_task.h"

#include "daemon/base/log.h"
#include "daemon/compute/crash_log.h"
#include "optics/base/cancel.h"

static bool on_lane(struct service *service, struct errand *errand, bool make_room,
                    struct error *err)
{
    double queued_ms = monotonic_ms();
    struct lane_request request = errand->request;
    request.alone = request.alone || make_room;
    struct lane *lane = lanes_acquire(service->lanes, &request, err);
    if (!lane)
        return false;
    double start_ms = monotonic_ms();
    for (int i = 0; make_room && i < service->config.lanes; i++)
        fitter_release_memory(lanes_fitter(service->lanes, i));
    if (make_room)
        cache_empty(service->cache);

    crash_log_watch(lane->index, errand->watched ? request.id : NULL);
    /* Cancelled work gives no answer, even if a step of it has passed over the error. */
    bool ok = errand->run(errand->context, lane->fitter, err) && cancel_check(err);
    if (!ok && err->code == ERR_BACKEND_LOST)
        service_lose_backend(service, err);
    crash_log_watch(lane->index, NULL);
    lanes_release(service->lanes, lane);
    errand->queue_ms = start_ms - queued_ms;
    errand->compute_ms = monotonic_ms() - start_ms;
    return ok;
}

bool errand_run(struct service *service, struct errand *errand, struct error *err)
{
    if (on_lane(service, errand, false, err))
        return true;
    if (err->code != ERR_OUT_OF_MEMORY)
        return false;
    log_problem(err, "giving back warm memory to try again", errand->request.id,
                errand->request.source);
    return on_lane(service, errand, true, err);
}

bool errand_aside(struct service *service, bool (*run)(void *, struct fitter *, struct error *),
                  void *context, struct error *err)
{
    return errand_run(service, &(struct errand){run, context, .request = {SOURCE_ASIDE, "", false}},
                      err);
}
