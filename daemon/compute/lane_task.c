#include "daemon/compute/lane_task.h"

#include "daemon/base/log.h"
#include "daemon/base/signals.h"
#include "daemon/compute/crash_log.h"
#include "optics/base/cancel.h"
#include "optics/fit/cloud_passes.h"

struct lane_task system_task(const struct compute *compute)
{
    return (struct lane_task){compute, {SOURCE_SYSTEM, "", false}, .arena.pool = compute->pool};
}

void lane_task_clear(struct lane_task *task)
{
    task->ws->image->free_all(task->ws);
    arena_clear(&task->arena);
}

static void end(struct lane_task *task, struct error *err)
{
    if (task->ws) {
        task->ws->image->free_all(task->ws);
        task->ws->host = (struct allocator){0};
    }
    if (task->cloud.places)
        cloud_workspace_free(task->ws);
    arena_clear(&task->arena);
    /* Cancelled work gives no answer, even if a step of it has passed over the error. */
    task->ok = task->ok && cancel_check(err);
    if (!task->ok && err->code == ERR_BACKEND_LOST)
        compute_lose_backend(task->compute, err);
    crash_log_watch(task->lane->index, NULL);
    lanes_release(task->compute->lanes, task->lane);
    task->compute_ms = monotonic_ms() - task->start_ms;
    task->lane = NULL;
}

static bool begin(struct lane_task *task, struct error *err)
{
    const struct compute *compute = task->compute;
    double queued_ms = monotonic_ms();
    task->ok = false;
    task->request.alone |= task->made_room;
    if (!(task->lane = lanes_acquire(compute->lanes, &task->request, err)))
        return false;
    task->start_ms = monotonic_ms();
    task->queue_ms = task->start_ms - queued_ms;
    for (int i = 0; task->made_room && i < compute->lane_count; i++)
        workspace_release_memory(lanes_workspace(compute->lanes, i));
    if (task->made_room)
        cache_empty(compute->cache);
    crash_log_watch(task->lane->index, task->watched ? task->request.id : NULL);
    task->ws = task->cloud.places ? cloud_workspace_new(task->cloud, err) : task->lane->ws;
    if (task->ws)
        task->ws->host = (struct allocator){arena_alloc, arena_free, &task->arena};
    return true;
}

bool lane_task_next(struct lane_task *task, struct error *err)
{
    do {
        if (task->lane) {
            end(task, err);
            if (task->ok || task->made_room || err->code != ERR_OUT_OF_MEMORY)
                return false;
            log_problem(err, "giving back warm memory to try again", task->request.id,
                        task->request.source);
            task->made_room = true;
        }
        if (!begin(task, err))
            return false;
    } while (!task->ws);
    return true;
}

void compute_lose_backend(const struct compute *compute, const struct error *cause)
{
    crash_log_record();
    if (atomic_exchange(&compute->lifecycle->backend_lost, true))
        return;
    compute->lifecycle->state = SERVICE_STOPPING;
    log_problem(cause, "the GPU context is lost, so flatd will exit to be restarted", NULL, NULL);
    lanes_close(compute->lanes);
    signals_wake();
}
