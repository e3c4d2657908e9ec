/* When work is cancelled: its client has gone, its job is being deleted, or the drain is over. */
#pragma once

#include "daemon/api/service.h"
#include "optics/base/cancel.h"

enum { NO_SOCKET = -1 };

/* What goes on after a 202: a measurement by its id, or a pixel solve by its calibration's name. */
enum job_kind { JOB_MEASUREMENT, JOB_SOLVE };

/* Whoever holds it is alone in running that job, or in deleting it. */
struct job_claim {
    struct claim claim;
    char key[ID_SIZE + RESOURCE_NAME_MAX];
};

struct cancellation {
    struct cancel_token token, *outer;
    struct service *service;
    int socket;
    _Atomic double next_look_ms; /* at the socket */
    atomic_bool hung_up;
    struct job_claim job;
};

/* Either makes this the thread's token until cancellation_end. They may nest. */
void cancellation_begin_request(struct cancellation *cancellation, struct service *service,
                                int socket);
/* Waits for the job's claim. The job may have been deleted by then. */
void cancellation_begin_job(struct cancellation *cancellation, struct service *service,
                            enum job_kind kind, const char *name);
void cancellation_end(struct cancellation *cancellation);

/*
 * Cancels the job, if there is one, and waits until its work has stopped. Unless it has left the
 * store by the time of claims_release, it then starts again.
 */
void cancellation_stop_job(struct service *service, enum job_kind kind, const char *name,
                           struct job_claim *job);
