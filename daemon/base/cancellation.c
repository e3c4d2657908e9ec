#include "daemon/base/cancellation.h"

#include <poll.h>
#include <stdio.h>

/* libmicrohttpd does not watch a connection while another thread has its request. */
static bool client_has_gone(struct cancellation *cancellation)
{
    if (cancellation->socket != NO_SOCKET && monotonic_ms() >= cancellation->next_look_ms) {
        cancellation->next_look_ms = monotonic_ms() + CANCEL_POLL_MS;
        if (poll(&(struct pollfd){.fd = cancellation->socket, .events = POLLRDHUP}, 1, 0) > 0)
            cancellation->hung_up = true;
    }
    return cancellation->hung_up;
}

static bool check(struct cancel_token *token, struct error *err)
{
    struct cancellation *cancellation = CONTAINER_OF(token, struct cancellation, token);
    if (cancellation->service->given_up)
        return error_stopping(err);
    if (cancellation->job.claim.contested)
        return error_set(err, ERR_CANCELLED, "the job is being deleted");
    return !client_has_gone(cancellation) ||
           error_set(err, ERR_CANCELLED, "the client has closed its connection");
}

/* Short work ends before the first look at the socket, and so makes no system call. */
void cancellation_begin_request(struct cancellation *cancellation, struct service *service,
                                int socket)
{
    *cancellation = (struct cancellation){
        {check}, cancel_token(), service, socket, .next_look_ms = monotonic_ms() + CANCEL_POLL_MS};
    cancel_set_token(&cancellation->token);
}

/* No retry key holds a control character. */
static const char *name_key(struct job_claim *job, enum job_kind kind, const char *name)
{
    snprintf(job->key, sizeof job->key, "\t%d%s", kind, name);
    return job->key;
}

void cancellation_begin_job(struct cancellation *cancellation, struct service *service,
                            enum job_kind kind, const char *name)
{
    struct job_claim *job = &cancellation->job;
    cancellation_begin_request(cancellation, service, NO_SOCKET);
    claims_take(&service->claims, &job->claim, name_key(job, kind, name));
}

void cancellation_end(struct cancellation *cancellation)
{
    cancel_set_token(cancellation->outer);
    claims_release(&cancellation->service->claims, &cancellation->job.claim);
}

void cancellation_stop_job(struct service *service, enum job_kind kind, const char *name,
                           struct job_claim *job)
{
    claims_contest(&service->claims, &job->claim, name_key(job, kind, name));
}
