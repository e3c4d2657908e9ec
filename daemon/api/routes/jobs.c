/* The routes that hand work to the runner, and that delete it. */
#include "daemon/api/routes/handlers.h"

#include "daemon/api/intake.h"

#include <string.h>

struct call {
    struct submission submission;
    struct request *request;
    struct ticket ticket;
};

/* A job that goes on keeps the request's place in the queue until it has ended. */
static void answer(struct submission *submission, const struct job *job, char *document)
{
    struct call *call = CONTAINER_OF(submission, struct call, submission);
    char location[PATH_SIZE];
    snprintf(location, sizeof location, "/v1/%s/%s", job->type->collection, job->name);
    if (job->stored)
        call->ticket = request_take_ticket(call->request);
    if (!job->wait)
        respond_header(call->request, "Location", location);
    respond_text(call->request, job->wait ? 200 : 202, JSON_TYPE, document);
}

bool post_job(struct request *request, struct error *err)
{
    struct service *service = request->service;
    const char *parent = strstr(request->route->path, "{id}") ? request->name : NULL;
    struct call call = {{&request->query, request->body, intake_checksum(request), parent,
                         request->received_ms, request->receive_ms, answer},
                        .request = request};
    bool ok = jobs_submit(&service->jobs, request->route->procedure, &call.submission, err);
    admission_return(&service->admission, &call.ticket);
    return ok;
}

bool delete_job(struct request *request, struct error *err)
{
    bool ok =
        jobs_delete(&request->service->jobs, request->route->procedure->type, request->name, err);
    if (ok)
        respond_empty(request, 204);
    return ok;
}
