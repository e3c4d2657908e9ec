/* The routes under /v1/measurements. */
#include "daemon/handlers.h"
#include "daemon/measure.h"

#include <stdlib.h>
#include <sys/random.h>

struct measure_job {
    struct job job;
    struct request *request;
    double queued_ms;
    struct measurement measurement;
};

/* The node's name, then 60 random bits in an alphabet without look-alikes. */
static bool make_id(const char *node, char id[ID_SIZE], struct error *err)
{
    uint8_t random[12];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_set(err, ERR_SYSTEM_FAILURE, "the system gave no random bytes for an id");
    char *next = id + snprintf(id, ID_SIZE, "%s-", node);
    for (size_t i = 0; i < sizeof random; i++)
        *next++ = "0123456789abcdefghjkmnpqrstvwxyz"[random[i] % 32];
    *next = '\0';
    return true;
}

/* Returns the job's request. */
static struct request *job_free(struct measure_job *job)
{
    struct request *request = job->request;
    measurement_close(&job->measurement);
    free(job);
    return request;
}

static bool job_submit(struct request *request, struct buffer *upload,
                       const struct measure_options *options,
                       void (*run)(struct job *, struct fitter *), struct error *err)
{
    struct service *service = request->service;
    struct measure_job *job = malloc(sizeof *job);
    if (!job)
        return error_no_memory(err);
    job->job.run = run;
    job->request = request;
    job->queued_ms = monotonic_ms();
    if (measurement_open(&job->measurement, service->pool, upload, options, err) &&
        lanes_submit(service->lanes, &job->job, err))
        return true;
    job_free(job);
    return false;
}

static char *measure(struct measure_job *job, struct fitter *fitter, struct error *err)
{
    const struct request *request = job->request;
    struct service *service = request->service;
    struct result *result = &job->measurement.result;
    double start_ms = monotonic_ms();
    if (!make_id(service->config.node, result->id, err) ||
        !measurement_run(&job->measurement, fitter, err))
        return NULL;
    result->received_at = request->received_at;
    result->timing = (struct timing){
        .backend = service->backend->name,
        .receive_ms = job->queued_ms - request->started_ms,
        .queue_ms = start_ms - job->queued_ms,
        .compute_ms = monotonic_ms() - start_ms,
    };
    return recent_add(service->recent, result, job->measurement.upload, err);
}

static void run_measurement(struct job *queued, struct fitter *fitter)
{
    struct measure_job *job = CONTAINER_OF(queued, struct measure_job, job);
    struct error err;
    char *document = fitter || error_stopping(&err) ? measure(job, fitter, &err) : NULL;
    struct request *request = job_free(job);
    if (document)
        respond_json(request, document);
    else
        respond_problem(request, &err);
}

bool post_measurement(struct request *request, struct error *err)
{
    return job_submit(request, request->body, &request->options.measure, run_measurement, err);
}

/* Only the upload is held. The same frame and options give the same bits, so it is fitted again. */
static void run_map(struct job *queued, struct fitter *fitter)
{
    struct measure_job *job = CONTAINER_OF(queued, struct measure_job, job);
    struct error err;
    struct buffer *file = NULL;
    if ((fitter || error_stopping(&err)) && measurement_run(&job->measurement, fitter, &err))
        file = measurement_map(&job->measurement, fitter, job->request->options.map.view,
                               job->request->service->pool, &err);
    struct request *request = job_free(job);
    if (file)
        respond_buffer(request, "application/x-npy", file);
    else
        respond_problem(request, &err);
}

bool get_map(struct request *request, struct error *err)
{
    struct measure_options options;
    struct buffer *upload = recent_frame(request->service->recent, request->name, &options, err);
    bool ok = upload && job_submit(request, upload, &options, run_map, err);
    buffer_release(upload);
    return ok;
}

static bool respond_if_found(struct request *request, char *document)
{
    if (document)
        respond_json(request, document);
    return document != NULL;
}

bool get_measurement(struct request *request, struct error *err)
{
    return respond_if_found(request, recent_by_id(request->service->recent, request->name, err));
}

bool get_latest(struct request *request, struct error *err)
{
    return respond_if_found(request,
                            recent_latest(request->service->recent, request->options.source, err));
}
