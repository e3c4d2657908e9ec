/* A request and its response, the same whichever transport carried them. */
#pragma once

#include "daemon/service.h"

enum { METHOD_SIZE = 16, PATH_SIZE = 512 };

struct response {
    int status;
    const char *content_type;
    struct bytes body;
    char *text;            /* owns the body, or */
    struct buffer *buffer; /* this does, or it is static */
    struct settings headers;
};

struct request {
    struct service *service;
    char method[METHOD_SIZE], path[PATH_SIZE];
    struct settings query;
    struct buffer *body; /* NULL when it is empty */
    struct timespec received_at;
    double started_ms;

    /* Set by routes_admit. */
    const struct route *route;
    char name[PATH_SIZE]; /* what stood for {id} in the path */
    union {
        struct measure_options measure;
        struct map_options map;
        char source[LABEL_MAX + 1];
    } options;
    bool counted; /* in service->requests */

    struct response response;
    /* The transport's. Called once, on any thread, which then leaves the request alone. */
    void (*answered)(struct request *request);
};

/* For a zeroed request. */
void request_open(struct request *request, struct service *service,
                  void (*answered)(struct request *));
bool request_set_target(struct request *request, const char *method, const char *path,
                        struct error *err);
void request_close(struct request *request);

/* Each of these answers the request. */

/* Takes the document, and reports a lack of memory when there is none. */
void respond_json(struct request *request, char *document);
/* Takes the buffer. */
void respond_buffer(struct request *request, const char *content_type, struct buffer *buffer);
void respond_problem(struct request *request, const struct error *err);

/* Adds a header to the answer that is to come, if memory allows. */
void respond_header(struct request *request, const char *name, const char *value);
