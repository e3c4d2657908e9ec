/* An HTTP request's head and body, on their way into a struct request. */
#pragma once

#include "daemon/api/arrivals.h"
#include "daemon/api/request.h"

#include <microhttpd.h>

struct upload {
    bool chunked;
    size_t declared; /* by Content-Length */
    size_t received;
    struct arrival arrival;
};

/* Reads the headers and the body's framing. */
bool upload_read_head(struct upload *upload, struct request *request,
                      struct MHD_Connection *connection, struct error *err);

/* Reads the query, admits the request, and reserves its buffer. */
bool upload_admit(struct upload *upload, struct request *request, struct MHD_Connection *connection,
                  struct error *err);

bool upload_append(struct upload *upload, struct request *request, const char *data, size_t size,
                   struct error *err);

/* The body is whole, and the request may run unless this fails. */
bool upload_finish(struct upload *upload, struct request *request, struct error *err);

/* Before the request is closed. Accepts one that has failed or finished. */
void upload_close(struct upload *upload);
