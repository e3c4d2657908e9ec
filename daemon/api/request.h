/* A request and its response, the same whichever transport carried them. */
#pragma once

#include "daemon/api/events.h"
#include "daemon/base/access.h"
#include "daemon/base/thread_pool.h"
#include "daemon/compute/admission.h"
#include "daemon/store/history.h"
#include "proto/calibration/set_plan.h"
#include "proto/measurement/view_options.h"

enum { METHOD_SIZE = 16, PATH_SIZE = 512 };

struct response {
    int status;
    const char *content_type;
    struct bytes body;     /* a 304 has the one that it stands for, which is not to be sent */
    char *text;            /* the body's owner, if it is text */
    struct buffer *buffer; /* its owner otherwise; with neither, it is static */
    struct stream *stream; /* in place of a body */
    struct settings headers;
    bool lacks_header;
};

/* Transports add this header themselves, since it must go out even when memory has run out. */
static inline const char *response_retry_after(const struct response *response)
{
    return response->status == 429 || response->status == 503 ? "1" : NULL;
}

struct history_options {
    struct history_query query;
    int format;
    unsigned columns;              /* further ones of the CSV */
    double every_s;                /* for the event stream */
    char figure[FIGURE_TEXT_SIZE]; /* for statistics, as is the next */
    bool points;
};

/* What a transport may use, and the service that its requests go to. */
struct gateway {
    struct service *service;
    const struct config *config;
    struct access *access;
    struct pool *pool;
};

struct request {
    const struct gateway *gateway;
    struct service *service; /* the gateway's */
    char method[METHOD_SIZE], path[PATH_SIZE];
    struct settings query, headers;
    bool over_http;
    int socket; /* the client's, which stays open until the answer; or NO_SOCKET */
    const char
        *curve_key;      /* of a ZeroMQ peer that CURVE has vouched for; borrowed while admitting */
    struct buffer *body; /* NULL when it is empty */
    /* NULL, or where the body's bytes still lie: in memory that the client can write, and that
     * lasts until the answer. Only for a route on a worker. */
    const void *lent;
    void (*gather)(struct request *request); /* NULL, or what fills the body, on the worker */
    struct intake *intake;                   /* or NULL */
    long long received_ms;
    double started_ms, receive_ms;

    /* Set by routes_admit. */
    const struct route *route;
    char name[PATH_SIZE], item[PATH_SIZE]; /* what stood for the path's placeholders */
    union {
        struct measure_options measure;
        struct map_options map;
        struct curve_options curve;
        struct history_options history;
        struct calibration_options calibration;
        struct set_plan_options plan;
    } options;
    struct ticket ticket;
    bool counted; /* in service->requests */
    struct task task;

    struct response response;
    /* Set by the transport. Called once, on any thread, which then leaves the request alone. */
    void (*answered)(struct request *request);
};

/* For a zeroed request. */
void request_open(struct request *request, const struct gateway *gateway,
                  void (*answered)(struct request *));
bool request_set_target(struct request *request, const char *method, const char *path,
                        struct error *err);

/* Keeps the header if any route reads it. */
bool request_add_header(struct request *request, const char *name, const char *value,
                        struct error *err);

/* For work that goes on after the answer, and then returns the ticket itself. */
struct ticket request_take_ticket(struct request *request);

/* Frees its body and its place in the queue. */
void request_release_input(struct request *request);

void request_close(struct request *request);

/* Each of these answers the request. */

/* These take the text, and report a lack of memory when there is none. */
void respond_text(struct request *request, int status, const char *content_type, char *text);
void respond_json(struct request *request, char *document);

/* Takes the reference, and reports a lack of memory for NULL. True, for a handler to return. */
bool respond_object(struct request *request, json_t *object);
/* These take the buffer or the stream. */
void respond_buffer(struct request *request, const char *content_type, struct buffer *buffer);
void respond_stream(struct request *request, struct stream *stream);
void respond_static(struct request *request, const char *content_type, struct bytes body);
void respond_empty(struct request *request, int status);
void respond_problem(struct request *request, const struct error *err);

/*
 * Adds a header to the answer that is to come. If memory does not allow, the answer says so. An
 * ETag, which is for GET alone, turns a 200 into a 304 for a client that has that version.
 */
void respond_header(struct request *request, const char *name, const char *value);
