/* One HTTP request and its answer, through libmicrohttpd's callbacks. */
#pragma once

#include "daemon/api/request.h"

#include <microhttpd.h>

/* Both take the gateway as their first argument. */
enum MHD_Result exchange_on_request(void *gateway, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *data, size_t *data_size, void **state);
void exchange_on_completed(void *gateway, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why);

/* How long a connection may take to send its next head. */
static inline double exchange_head_timeout_s(const struct config *config)
{
    return 2 * config->idle_timeout_s;
}
