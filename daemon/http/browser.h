/* Keeps a web page in a lab's browser from using the daemon, unless its origin is listed. */
#pragma once

#include "daemon/api/request.h"

#include <microhttpd.h>

/* Checks the host, which may be NULL, and Origin, and readies the CORS headers for a listed origin.
 */
bool browser_check(struct request *request, struct MHD_Connection *connection, const char *host,
                   struct error *err);

/* Answers the request if it is a CORS preflight. */
bool browser_answer_preflight(struct request *request, struct MHD_Connection *connection);
