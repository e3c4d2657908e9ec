#include "daemon/housekeeping.h"

#include "daemon/base/log.h"
#include "daemon/jobs/calibrate.h"
#include "daemon/jobs/job.h"
#include "daemon/store/frames.h"

#include <string.h>

#define SCRUB_EVERY_MS 86400e3

/* Leaves in the list those that must wait, so that they hold up no other. */
static void try_each_job(struct service *service, bool first_round)
{
    char *kept = service->left_over;
    for (char *next = kept, *end; (end = strchr(next, '\n')); next = end + 1) {
        char id[ID_SIZE];
        struct error err;
        snprintf(id, sizeof id, "%.*s", (int)(end - next), next);
        if (service->state == SERVICE_STOPPING || job_resume(service, id, &err))
            continue;
        if (first_round)
            log_problem(&err, "is put off", id, NULL);
        kept = (char *)memmove(kept, next, end + 1 - next) + (end + 1 - next);
    }
    *kept = '\0';
}

static void resume_jobs(struct task *task)
{
    struct service *service = CONTAINER_OF(task, struct service, resumption);
    try_each_job(service, true);
    while (*service->left_over && job_pause(service, service->started_ms))
        try_each_job(service, false);
}

static void resume_solves(struct task *task)
{
    struct service *service = CONTAINER_OF(task, struct service, solve_resumption);
    for (char *rest = service->solves_left_over; rest && service->state != SERVICE_STOPPING;)
        calibrate_resume(service, strsep(&rest, "\n"));
}

bool housekeeping_resume_jobs(struct service *service, struct error *err)
{
    service->resumption.run = resume_jobs;
    service->solve_resumption.run = resume_solves;
    return (!service->left_over ||
            thread_pool_submit(service->workers, &service->resumption, err)) &&
           (!service->solves_left_over ||
            thread_pool_submit(service->workers, &service->solve_resumption, err));
}

static void keep_house(struct task *task)
{
    struct service *service = CONTAINER_OF(task, struct service, chores);
    if (!service->store->health.damaged)
        retention_apply(service);
    frames_empty_trash(service->store);
    store_check(service->store);
    if (monotonic_ms() >= service->next_scrub_ms && !service->store->health.damaged) {
        store_scrub(service->store, &service->given_up);
        service->next_scrub_ms = monotonic_ms() + SCRUB_EVERY_MS;
    }
    service->doing_chores = false;
}

void housekeeping_tick(struct service *service)
{
    struct error ignored;
    if (atomic_exchange(&service->doing_chores, true))
        return;
    service->chores.run = keep_house;
    if (!thread_pool_submit(service->workers, &service->chores, &ignored))
        service->doing_chores = false;
}
